// Chooses each token's experts, and y = the softmax over their logits. One token a thread. Each group leaves how many
// of its tokens chose each expert, for group.comp.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INPUT(0, logits)
OUTPUT(1, y)
INTEGER_OUTPUT(2, choices)
OUTPUT(3, counts)

shared uint chosen_by[GROUP_SIZE];  // There are no more experts than threads.

// Even where the logits are NaN, the choices are different experts.
void choose(uint token) {
    uvec4 taken = uvec4(0);
    float largest = 0.0;
    float sum = 0.0;
    for (uint j = 0; j < columns_y(); ++j) {
        uint best = ~0u;
        float logit = 0.0;
        for (uint expert = 0; expert < columns_logits(); ++expert) {
            float other = element_logits(token, expert);
            if (HAS(taken[expert / 32], expert % 32) || !(best == ~0u || other > logit)) continue;
            best = expert;
            logit = other;
        }
        taken[best / 32] |= 1u << best % 32;
        if (j == 0) largest = logit;
        sum += exp(logit - largest);
        store_element_y(token, j, exp(logit - largest));
        store_choices(token * columns_y() + j, best);
        atomicAdd(chosen_by[best], 1);
    }
    for (uint j = 0; j < columns_y(); ++j) store_element_y(token, j, element_y(token, j) / sum);
}

void main() {
    chosen_by[gl_LocalInvocationIndex] = 0;
    barrier();
    if (thread_index() < rows_y()) choose(thread_index());
    barrier();
    store_element_counts(group_index(), gl_LocalInvocationIndex, float(chosen_by[gl_LocalInvocationIndex]));
}
