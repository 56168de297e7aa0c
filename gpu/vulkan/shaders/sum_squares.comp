// sums[r, i] = the sum of x^2 over block i of row r. One team a block.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(push_constant) uniform Arguments { uint block; };

INPUT(0, x)
OUTPUT(1, sums)

void main() {
    uvec2 at = uvec2(team_index() / columns_sums(), team_index() % columns_sums());
    vec4 squares = vec4(0.0);
    TEAM_COLUMNS(column, at.y * block, (at.y + 1) * block) {
        vec4 value = load_x(at.x, column);
        squares += value * value;
    }
    float sum = team_sum(sum_of(squares));
    if (team_lane() == 0) store_element_sums(at.x, at.y, sum);
}
