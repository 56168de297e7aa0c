// Gives each choice of route.comp its row, in the order of the experts and then of the tokens. One token a thread.
// Only integers are added atomically, so their order makes no difference.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

layout(push_constant) uniform Arguments { uint choices_each; };

INTEGERS(0, choices)
INPUT(1, counts)
INTEGER_OUTPUT(2, places)
INTEGER_OUTPUT(3, bounds)

// For each expert: its tokens, the row of this group's first, and a bit for each thread that chose it.
shared uint totals[GROUP_SIZE];
shared uint firsts[GROUP_SIZE];
shared uint marks[GROUP_SIZE][GROUP_SIZE / 32];

void main() {
    uint self = gl_LocalInvocationIndex;
    uint experts = columns_counts();
    uint first = thread_index() * choices_each;
    uint end = min(first + choices_each, views[0].rows);
    totals[self] = firsts[self] = 0;
    FOR(word, GROUP_SIZE / 32) marks[self][word] = 0;
    barrier();
    for (uint index = self; index < rows_counts() * experts; index += GROUP_SIZE) {
        uint count = uint(element_counts(index / experts, index % experts));
        atomicAdd(totals[index % experts], count);
        if (index / experts < group_index()) atomicAdd(firsts[index % experts], count);
    }
    for (uint choice = first; choice < end; ++choice) atomicOr(marks[choices(choice)][self / 32], 1u << self % 32);
    barrier();
    if (self < experts) {
        uint bound = 0;
        for (uint expert = 0; expert < self; ++expert) bound += totals[expert];
        firsts[self] += bound;
        if (group_index() == 0) store_bounds(self + 1, bound + totals[self]);
    }
    if (thread_index() == 0) store_bounds(0, 0);
    barrier();
    for (uint choice = first; choice < end; ++choice) {
        int expert = choices(choice);
        uint place = firsts[expert] + bitCount(marks[expert][self / 32] & (1u << self % 32) - 1);
        for (uint word = 0; word < self / 32; ++word) place += bitCount(marks[expert][word]);
        store_places(choice, place);
    }
}
