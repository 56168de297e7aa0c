// y = residual + the sum of the parts, which lie one below the other, in order. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INPUT(0, parts)
INPUT(1, residual)
OUTPUT(2, y)

void main() {
    uvec2 at = own_quad(columns_y());
    if (at.x >= rows_y()) return;
    vec4 sum = load_residual(at);
    for (uint row = at.x; row < rows_parts(); row += rows_y()) sum += load_parts(row, at.y);
    store_y(at, sum);
}
