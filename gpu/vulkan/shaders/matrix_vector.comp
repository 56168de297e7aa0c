// A layer for a few rows of x, with weights in floats. A team makes four elements of one row, so that it reads each
// quad of x once for four of the weights' rows.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"
#include "layer.glsl"

INPUT(0, x)
INPUT(1, weights)

void main() {
    uint row = team_index() % rows_y();
    uint column = team_index() / rows_y() * 4;
    uint expert = expert_of(row);
    vec4 sums = vec4(0.0);
    TEAM_COLUMNS(d, 0, columns_x()) {
        vec4 x = load_x(row, d);
        FOR(i, 4) sums[i] += dot(x, load_weights(weight_row(expert, column + i), d));
    }
    sums = sum_over_lanes(sums);
    if (team_lane() == 0) finish(expert, row, column, sums);
}
