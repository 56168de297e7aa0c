// w -= rate * (scale * direction + decay * w), unless the step is skipped. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "step_state.glsl"

layout(push_constant) uniform Arguments {
    float scale;
    float weight_decay;
};

INPUT(0, state)
INPUT(1, learning_rate)
INPUT(2, direction)
OUTPUT(3, weights)
OUTPUT(4, rounded_weights)

void main() {
    if (element_state(0, GRADIENT_FACTOR) == 0.0) return;
    uvec2 at = own_quad(columns_weights());
    vec4 weights = load_weights(at);
    weights -= element_learning_rate(0, 0) * (scale * load_direction(at) + weight_decay * weights);
    store_weights(at, weights);
    store_rounded_weights(at, weights);
}
