// d_table[indices[r]] += d_y[r], without atomics. One group for each row r and stretch of 256 columns. The group of an
// index's first row adds up all of its rows, in order; the others leave as soon as they find an earlier one.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INTEGERS(0, indices)
INPUT(1, d_y)
OUTPUT(2, d_table)

// One bit a row. Thread t looks at rows t, t + 64, and so on, so that neighbours read neighbouring indices.
const uint ROWS_AT_ONCE = GROUP_SIZE * 32;
shared uint matches[GROUP_SIZE];
shared bool found_earlier;

void main() {
    uint self = gl_LocalInvocationIndex;
    uint own_row = group_index() % rows_d_y();
    uint column = (group_index() / rows_d_y() * GROUP_SIZE + self) * 4;
    int index = indices(own_row);
    if (self == 0) found_earlier = false;
    barrier();

    vec4 sum = vec4(0.0);
    for (uint first = 0; first < rows_d_y(); first += ROWS_AT_ONCE) {
        uint bits = 0;
        for (uint bit = 0, row = first + self; bit < 32 && row < rows_d_y(); ++bit, row += GROUP_SIZE) {
            if (indices(row) != index) continue;
            bits |= 1u << bit;
            if (row < own_row) found_earlier = true;
        }
        matches[self] = bits;
        barrier();
        if (found_earlier) return;
        for (uint thread = 0; thread < GROUP_SIZE; ++thread) {
            for (uint rest = matches[thread]; rest != 0; rest &= rest - 1) {
                sum += load_d_y(first + findLSB(rest) * GROUP_SIZE + thread, column);
            }
        }
        barrier();
    }
    store_d_table(index, column, load_d_table(index, column) + sum);
}
