// y[r] = x[r] * size / (sqrt(sum(sums[r])) + epsilon). A group adds up its row's sums as one team, and then takes a
// block of the row.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(push_constant) uniform Arguments {
    float size;
    float epsilon;
    uint block;
};

INPUT(0, sums)
INPUT(1, x)
OUTPUT(2, y)

void main() {
    uint blocks = divide_up(columns_x(), block);
    uint row = group_index() / blocks;
    uint first = group_index() % blocks * block;
    vec4 partial = vec4(0.0);
    TEAM_COLUMNS(column, 0, columns_sums()) partial += load_sums(row, column);
    float factor = size / (sqrt(team_sum(sum_of(partial))) + epsilon);
    TEAM_COLUMNS(column, first, first + block) store_y(row, column, load_x(row, column) * factor);
}
