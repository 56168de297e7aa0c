// d_table[indices[r]] += d_y[r], without atomics. A group has one index and one stretch of columns. It marks the rows
// with that index, and its teams share them out. There is a group for each row of the table or, where those are fewer,
// for each row of d_y, and then all but the first with each index leave.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(constant_id = 6) const uint QUADS = 1;
layout(constant_id = 7) const bool BY_TABLE_ROW = false;
layout(push_constant) uniform Arguments {
    uint first_index;  // Of this piece of the table.
};

INTEGERS(0, indices)
INPUT(1, d_y)
OUTPUT(2, d_table)

shared uint marks[1024];  // Bit b of word w is row b * words + w, so that neighbours read neighbouring indices.
shared bool found_earlier;

void main() {
    uint candidates = BY_TABLE_ROW ? rows_d_table() : rows_d_y();
    uint candidate = group_index() % candidates;
    uint first_column = group_index() / candidates * 4 * TEAM * QUADS;
    uint index = BY_TABLE_ROW ? first_index + candidate : uint(indices(candidate));
    if (index - first_index >= rows_d_table()) return;
    if (gl_LocalInvocationIndex == 0) found_earlier = false;
    barrier();

    uint words = divide_up(rows_d_y(), 32);
    for (uint word = gl_LocalInvocationIndex; word < words; word += GROUP_SIZE) {
        uint bits = 0;
        [[unroll]] for (uint bit = 0; bit < 32; ++bit) {
            uint row = bit * words + word;
            bits |= (uint(row < rows_d_y()) & uint(indices(row) == index)) << bit;
        }
        marks[word] = bits;
        if (!BY_TABLE_ROW && bits != 0 && findLSB(bits) * words + word < candidate) found_earlier = true;
    }
    barrier();
    if (found_earlier) return;

    vec4 sums[QUADS];
    FOR_QUADS(i) sums[i] = vec4(0.0);
    for (uint word = team_in_group(); word < words; word += TEAMS) {
        for (uint rest = marks[word]; rest != 0; rest &= rest - 1) {
            FOR_QUADS(i) sums[i] += load_d_y(findLSB(rest) * words + word, first_column + quad_column(i));
        }
    }
    FOR_QUADS(i) {
        uvec2 at = uvec2(none_unless(team_in_group() == 0, index - first_index), first_column + quad_column(i));
        store_d_table(at, sum_over_teams(sums[i]) + load_d_table(at));
    }
}
