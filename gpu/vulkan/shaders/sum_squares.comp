// sums[i] = the sum of x^2 over block i. One team a block.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(push_constant) uniform Arguments { uint block; };

INPUT(0, x)
OUTPUT(1, sums)

void main() {
    vec4 squares = vec4(0.0);
    TEAM_COLUMNS(column, team_index() * block, (team_index() + 1) * block) {
        vec4 value = load_x(0, column);
        squares += value * value;
    }
    float sum = team_sum(squares);
    if (team_lane() == 0) store_element_sums(0, team_index(), sum);
}
