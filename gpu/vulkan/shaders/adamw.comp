// m = mix(g, m, beta1); v = mix(g^2, v, beta2); w -= rate * (decay * w + m / (sqrt(v) + epsilon)), with m and v
// corrected for their bias. Then g = 0. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "step_state.glsl"

layout(push_constant) uniform Arguments {
    float beta1;
    float beta2;
    float epsilon;
    float weight_decay;
};

INPUT(0, state)
INPUT(1, learning_rate)
OUTPUT(2, weights)
OUTPUT(3, gradients)
OUTPUT(4, first_moments)
OUTPUT(5, second_moments)
OUTPUT(6, rounded_weights)

void main() {
    uvec2 at = own_quad(columns_weights());
    float factor = element_state(0, GRADIENT_FACTOR);
    vec4 gradient = load_gradients(at) * factor;
    store_gradients(at, vec4(0.0));
    if (factor == 0.0) return;

    vec4 mean = mix(gradient, load_first_moments(at), beta1);
    vec4 variance = mix(gradient * gradient, load_second_moments(at), beta2);
    vec2 corrections = 1.0 - pow(vec2(beta1, beta2), vec2(element_state(0, UPDATES)));
    vec4 direction = mean / corrections.x / (sqrt(variance / corrections.y) + epsilon);
    vec4 weights = load_weights(at);
    weights -= element_learning_rate(0, 0) * (weight_decay * weights + direction);

    store_first_moments(at, mean);
    store_second_moments(at, variance);
    store_weights(at, weights);
    store_rounded_weights(at, weights);
}
