// y = (x - mean) / deviation * weight + bias. One team a row, which it reads once.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(constant_id = 6) const uint QUADS = 1;
layout(constant_id = 7) const bool CENTRED = false;
layout(push_constant) uniform Arguments { float epsilon; };

INPUT(0, x)
INPUT(1, weight)
INPUT(2, bias)
OUTPUT(3, y)
OUTPUT(4, statistics)

void main() {
    uint row = team_index();
    vec4 x[QUADS];
    vec4 sums = vec4(0.0);
    FOR_QUADS(i) sums += x[i] = load_x(row, quad_column(i));
    float mean = CENTRED ? team_sum(sum_of(sums)) / columns_x() : 0.0;

    vec4 squares = vec4(0.0);
    FOR_QUADS(i) {
        x[i] = mix(vec4(0.0), x[i] - mean, before(quad_column(i), columns_x()));
        squares += x[i] * x[i];
    }
    float inverse_deviation = inversesqrt(team_sum(sum_of(squares)) / columns_x() + epsilon);

    FOR_QUADS(i) {
        uint column = quad_column(i);
        store_y(row, column, x[i] * inverse_deviation * load_weight(0, column) + load_bias(0, column));
    }
    if (team_lane() == 0) store_statistics(row, 0, vec4(mean, inverse_deviation, 0.0, 0.0));
}
