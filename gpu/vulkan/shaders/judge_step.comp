// norm = sqrt(sum(sums)) / loss scale. From it, the factor that unscales and clips, and the next loss scale. One team.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "step_state.glsl"
#include "team.glsl"

layout(push_constant) uniform Arguments {
    float largest_norm;
    float growth_interval;
    float largest_loss_scale;
};

INPUT(0, sums)
OUTPUT(1, state)

void main() {
    vec4 partial = vec4(0.0);
    TEAM_COLUMNS(column, 0, columns_sums()) partial += load_sums(0, column);
    float total = team_sum(sum_of(partial));
    if (team_lane() != 0) return;

    // By its bits, because a driver may assume that isnan() and isinf() are false.
    bool finite = (floatBitsToUint(total) & 0x7f800000u) != 0x7f800000u;
    float scale = element_state(0, LOSS_SCALE);
    float norm = finite ? sqrt(total) / scale : total;
    float clean_steps = finite ? element_state(0, CLEAN_STEPS) + 1.0 : 0.0;
    bool grows = growth_interval > 0.0 && clean_steps >= growth_interval;

    store_element_state(0, GRADIENT_NORM, norm);
    store_element_state(0, GRADIENT_FACTOR, finite ? min(largest_norm / (norm + 1e-6), 1.0) / scale : 0.0);
    store_element_state(0, UPDATES, element_state(0, UPDATES) + float(finite));
    store_element_state(0, CLEAN_STEPS, grows ? 0.0 : clean_steps);
    store_element_state(0, LOSS_SCALE, clamp(scale * (grows ? 2.0 : finite ? 1.0 : 0.5), 1.0, largest_loss_scale));
}
