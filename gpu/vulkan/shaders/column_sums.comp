// For sum_parts.comp: part p of an expert = the sum of every P-th of its rows of d_y. One quad of `parts` a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#define BOUNDS_SLOT 1
#include "experts.glsl"

INPUT(0, d_y)
OUTPUT(2, parts)

void main() {
    uvec2 at = own_quad(columns_parts());
    Stretch own = rows_of_expert(at.x % experts(), rows_d_y());
    vec4 sum = vec4(0.0);
    for (uint row = own.first + at.x / experts(); row < own.end; row += rows_parts() / experts()) sum += load_d_y(row, at.y);
    store_parts(at, sum);
}
