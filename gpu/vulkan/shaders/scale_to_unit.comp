// x /= sqrt(sum(sums)) + epsilon. Each group adds up the sums as one team, and then takes one quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(push_constant) uniform Arguments { float epsilon; };

INPUT(0, sums)
OUTPUT(1, x)

void main() {
    vec4 partial = vec4(0.0);
    TEAM_COLUMNS(column, 0, columns_sums()) partial += load_sums(0, column);
    float size = sqrt(team_sum(partial)) + epsilon;
    uvec2 at = own_quad(columns_x());
    store_x(at, load_x(at) / size);
}
