// With n = (x - mean) / deviation and g = d_y * weight: d_x = (g - mean(g) - n * mean(g * n)) / deviation + residual.
// RMSNorm has no mean(g). One team for each stretch of a row as wide as `weight`.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(constant_id = 4) const bool CENTRED = false;

INPUT(0, x)
INPUT(1, weight)
INPUT(2, statistics)
INPUT(3, d_y)
INPUT(4, residual)
OUTPUT(5, d_x)

void main() {
    uint width = columns_weight();
    uint groups = columns_x() / width;
    uint row = team_index() / groups;
    uint first = team_index() % groups * width;
    uint end = first + width;
    float mean = element_statistics(team_index(), 0);
    float inverse_deviation = element_statistics(team_index(), 1);

    vec4 sums = vec4(0.0);
    vec4 products = vec4(0.0);
    TEAM_COLUMNS(column, first, end) {
        vec4 d_normal = load_d_y(row, column, end) * load_weight(0, column - first);
        sums += d_normal;
        products += d_normal * (load_x(row, column, end) - mean);
    }
    float along_ones = CENTRED ? team_sum(sums) / width : 0.0;
    float along_x = team_sum(products) / width * inverse_deviation * inverse_deviation;

    TEAM_COLUMNS(column, first, end) {
        vec4 d_normal = load_d_y(row, column, end) * load_weight(0, column - first);
        vec4 gradient = (d_normal - along_ones - (load_x(row, column, end) - mean) * along_x) * inverse_deviation;
        store_d_x(row, column, end, gradient + load_residual(row, column, end));
    }
}
