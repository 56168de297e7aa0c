// y = (x - mean) / deviation * weight + bias. One team for each stretch of a row as wide as `weight`.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(constant_id = 4) const bool CENTRED = false;
layout(push_constant) uniform Arguments { float epsilon; };

INPUT(0, x)
INPUT(1, weight)
INPUT(2, bias)
OUTPUT(3, y)
OUTPUT(4, statistics)

void main() {
    uint width = columns_weight();
    uint groups = columns_x() / width;
    uint row = team_index() / groups;
    uint first = team_index() % groups * width;
    uint end = first + width;

    float mean = 0.0;
    if (CENTRED) {
        vec4 sums = vec4(0.0);
        TEAM_COLUMNS(column, first, end) sums += load_x(row, column, end);
        mean = team_sum(sums) / width;
    }
    vec4 squares = vec4(0.0);
    TEAM_COLUMNS(column, first, end) {
        vec4 centred = mix(vec4(0.0), load_x(row, column, end) - mean, before(column, end));
        squares += centred * centred;
    }
    float inverse_deviation = inversesqrt(team_sum(squares) / width + epsilon);

    TEAM_COLUMNS(column, first, end) {
        vec4 normal = (load_x(row, column, end) - mean) * inverse_deviation;
        store_y(row, column, end, normal * load_weight(0, column - first) + load_bias(0, column - first));
    }
    if (team_lane() == 0) store_statistics(team_index(), 0, vec4(mean, inverse_deviation, 0.0, 0.0));
}
