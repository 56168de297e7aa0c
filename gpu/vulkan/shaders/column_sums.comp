// The first half of a bias's gradient, or with `x` of a norm weight's: parts[p] = the sum of d_y * normalised x over
// every P-th item, where an item is a stretch of a row as wide as `parts`. One quad of `parts` a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INPUT(0, d_y)
INPUT(1, x)
INPUT(2, statistics)
OUTPUT(3, parts)

void main() {
    uint width = columns_parts();
    uint groups = columns_d_y() / width;
    uvec2 at = own_quad(width);
    vec4 sum = vec4(0.0);
    for (uint item = at.x; item < rows_d_y() * groups; item += rows_parts()) {
        uvec2 from = uvec2(item / groups, item % groups * width + at.y);
        vec4 factor = has_x ? (load_x(from) - element_statistics(item, 0)) * element_statistics(item, 1) : vec4(1.0);
        sum += load_d_y(from) * factor;
    }
    store_parts(at, sum);
}
