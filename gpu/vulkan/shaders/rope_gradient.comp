// Turns the source, d_y, back, and with gains takes it through RMSNorm as norm_gradient.comp does. One team a head.
// A group takes many heads in turn, and leaves its sums for the gains as a row of parts, for sum_parts.comp.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "rope.glsl"

INPUT(4, x)
OUTPUT(5, d_x)
OUTPUT(6, query_parts)
OUTPUT(7, key_parts)

void main() {
    mat2x4 d_query_gain = mat2x4(0.0);
    mat2x4 d_key_gain = mat2x4(0.0);
    for (uint first = group_index() * TEAMS; first < rows_source() * heads(); first += groups * TEAMS) {
        uint row = (first + team_in_group()) / heads();
        uint head = (first + team_in_group()) % heads();
        mat2x4 gradient = turned(LOAD_PAIRS(source, row, head), row, -1.0);
        if (has_query_gain) {
            mat2x4 normal = LOAD_PAIRS(x, row, head);
            float inverse_deviation = inversesqrt(mean_product(normal, normal) + epsilon);
            normal *= inverse_deviation;
            if (head < query_heads) {
                d_query_gain += matrixCompMult(gradient, normal);
            } else {
                d_key_gain += matrixCompMult(gradient, normal);
            }
            gradient = matrixCompMult(gradient, gain_of(head));
            gradient = (gradient - normal * mean_product(gradient, normal)) * inverse_deviation;
        }
        STORE_PAIRS(d_x, row, head, gradient)
    }

    uint part = none_unless(team_in_group() == 0, group_index());
    if (has_query_parts) {
        d_query_gain = mat2x4(sum_over_teams(d_query_gain[0]), sum_over_teams(d_query_gain[1]));
        STORE_PAIRS(query_parts, part, 0, d_query_gain)
    }
    if (has_key_parts) {
        d_key_gain = mat2x4(sum_over_teams(d_key_gain[0]), sum_over_teams(d_key_gain[1]));
        STORE_PAIRS(key_parts, part, 0, d_key_gain)
    }
}
