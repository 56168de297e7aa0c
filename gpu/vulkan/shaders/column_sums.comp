// parts[p] = the sum of every P-th row of d_y, for sum_parts.comp. One quad of `parts` a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INPUT(0, d_y)
OUTPUT(1, parts)

void main() {
    uvec2 at = own_quad(columns_parts());
    vec4 sum = vec4(0.0);
    for (uint row = at.x; row < rows_d_y(); row += rows_parts()) sum += load_d_y(row, at.y);
    store_parts(at, sum);
}
