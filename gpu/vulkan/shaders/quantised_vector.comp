// A layer for a few rows of x, with quantised weights. Memory sets its pace, so x stays in floats, which saves the
// dispatch that would round it. Each thread has four rows of a panel, and the group's teams take turns along the depth.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"
#include "layer.glsl"
#include "quantised.glsl"

INPUT(0, x)

void main() {
    uint row = group_index() % rows_y();
    uint column = (group_index() / rows_y() * TEAM + team_lane()) * 4;
    uint expert = expert_of(row);
    vec4 sums = vec4(0.0);
    for (uint group = team_in_group(); group < columns_x() / 32; group += TEAMS) {
        Place at = place_of(weight_row(expert, column), group);
        Scales scales = scales_at(at);
        vec4 products[2] = {vec4(0.0), vec4(0.0)};
        vec2 totals = vec2(0.0);  // Of each half of x.
        FOR(quad, 8) {
            vec4 x = load_x(row, 32 * group + 4 * quad);
            uvec4 quads = quads_of_rows(at, quad);
            FOR(i, 4) products[quad / 4] += x[i] * vec4(bitfieldExtract(quads, int(8 * i), 8));
            totals[quad / 4] += sum_of(x);
        }
        if (HAS_OFFSET) {
            sums += scales.first * (products[0] + products[1]) + scales.second * (totals.x + totals.y);
        } else {
            sums += scales.first * (products[0] - ZERO * totals.x) + scales.second * (products[1] - ZERO * totals.y);
        }
    }
    sums = sum_over_teams(sums);
    if (team_in_group() == 0) finish(expert, row, column, sums);
}
