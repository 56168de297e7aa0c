// For sum_parts.comp: parts[p] = -sum of exp(sink - log sum) * dot(d_y, y) over every P-th row. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INPUT(0, sinks)
INPUT(1, log_sums)
INPUT(2, expectations)
OUTPUT(3, parts)

void main() {
    uvec2 at = own_quad(columns_parts());
    vec4 sinks = load_sinks(0, at.y);
    vec4 sum = vec4(0.0);
    for (uint row = at.x; row < rows_log_sums(); row += rows_parts()) {
        sum -= exp(sinks - load_log_sums(row, at.y)) * load_expectations(row, at.y);
    }
    store_parts(at, sum);
}
