// loss = log(sum(exp(logits))) - logits[target]. With a weight, d_logits = weight * loss scale * (softmax - aim),
// where the aim is the target's one-hot row, smoothed. One team a row. A running maximum saves a pass over it.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "step_state.glsl"
#include "team.glsl"

layout(push_constant) uniform Arguments { float smoothing; };

INTEGERS(0, targets)
INPUT(1, weight)
INPUT(2, state)
INPUT(3, logits)
OUTPUT(4, losses)
OUTPUT(5, d_logits)

vec4 logits_at(uint row, uint column) {
    return mix(vec4(LOWEST), load_logits(row, column), before(column, columns_logits()));
}

void main() {
    uint row = team_index();
    int target = targets(row);
    // Each logit is read only by the thread that may replace it, so the target's thread writes the loss.
    uint target_quad = uint(max(target, 0)) / 4;
    float wanted = 0.0;

    float own_largest = LOWEST;
    float own_sum = 0.0;
    TEAM_COLUMNS(column, 0, columns_logits()) {
        vec4 values = logits_at(row, column);
        if (column / 4 == target_quad) wanted = values[target & 3];
        float largest = max(own_largest, max_of(values));
        own_sum = own_sum * exp(own_largest - largest) + sum_of(exp(values - largest));
        own_largest = largest;
    }
    float largest = team_max(own_largest);
    float log_sum = largest + log(team_sum(own_sum * exp(own_largest - largest)));

    if (team_lane() == target_quad % TEAM) store_element_losses(row, 0, target < 0 ? 0.0 : log_sum - wanted);
    if (!has_weight) return;
    float weight = element_weight(0, 0) * element_state(0, LOSS_SCALE);
    TEAM_COLUMNS(column, 0, columns_logits()) {
        vec4 one_hot = vec4(equal(column + uvec4(0, 1, 2, 3), uvec4(target)));
        vec4 aim = mix(one_hot, vec4(1.0 / float(columns_logits())), smoothing);
        store_d_logits(row, column, target < 0 ? vec4(0.0) : weight * (exp(logits_at(row, column) - log_sum) - aim));
    }
}
