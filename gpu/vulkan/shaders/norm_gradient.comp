// With n = (x - mean) / deviation and g = d_y * weight: d_x = (g - mean(g) - n * mean(g * n)) / deviation + residual.
// RMSNorm has no mean(g). One team a row. A group takes many rows in turn, and leaves its sums of d_y * n and of d_y
// as a row of parts, for sum_parts.comp.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(constant_id = 6) const uint QUADS = 1;
layout(constant_id = 7) const bool CENTRED = false;
layout(push_constant) uniform Arguments { uint groups; };

INPUT(0, x)
INPUT(1, weight)
INPUT(2, statistics)
INPUT(3, d_y)
INPUT(4, residual)
OUTPUT(5, d_x)
OUTPUT(6, rounded_d_x)
OUTPUT(7, weight_parts)
OUTPUT(8, bias_parts)

void main() {
    vec4 d_weight[QUADS];
    vec4 d_bias[QUADS];
    FOR_QUADS(i) d_weight[i] = d_bias[i] = vec4(0.0);

    for (uint first = group_index() * TEAMS; first < rows_x(); first += groups * TEAMS) {
        uint row = first + team_in_group();
        float mean = element_statistics(row, 0);
        float inverse_deviation = element_statistics(row, 1);
        vec4 normal[QUADS];
        vec4 d_normal[QUADS];
        vec4 residual[QUADS];
        vec4 sums = vec4(0.0);
        vec4 products = vec4(0.0);
        FOR_QUADS(i) {
            vec4 d_y = load_d_y(row, quad_column(i));
            residual[i] = load_residual(row, quad_column(i));
            normal[i] = (load_x(row, quad_column(i)) - mean) * inverse_deviation;
            d_normal[i] = d_y * load_weight(0, quad_column(i));
            d_weight[i] += d_y * normal[i];
            d_bias[i] += d_y;
            sums += d_normal[i];
            products += d_normal[i] * normal[i];
        }
        float along_ones = CENTRED ? team_sum(sum_of(sums)) / columns_x() : 0.0;
        float along_x = team_sum(sum_of(products)) / columns_x();
        FOR_QUADS(i) {
            uvec2 at = uvec2(row, quad_column(i));
            vec4 d_x = (d_normal[i] - along_ones - normal[i] * along_x) * inverse_deviation + residual[i];
            store_d_x(at, d_x);
            store_rounded_d_x(at, d_x);
        }
    }

    uint part = none_unless(team_in_group() == 0, group_index());
    FOR_QUADS(i) {
        if (has_weight_parts) store_weight_parts(part, quad_column(i), sum_over_teams(d_weight[i]));
        if (has_bias_parts) store_bias_parts(part, quad_column(i), sum_over_teams(d_bias[i]));
    }
}
