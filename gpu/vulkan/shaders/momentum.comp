// m = mix(g, m, beta); y = mix(g, m, beta); g = 0. A skipped step leaves m, and gives y = 0. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "step_state.glsl"

layout(push_constant) uniform Arguments { float beta; };

INPUT(0, state)
OUTPUT(1, gradients)
OUTPUT(2, moments)
OUTPUT(3, y)

void main() {
    uvec2 at = own_quad(columns_y());
    float factor = element_state(0, GRADIENT_FACTOR);
    vec4 direction = vec4(0.0);
    if (factor != 0.0) {
        vec4 gradient = load_gradients(at) * factor;
        vec4 mean = mix(gradient, load_moments(at), beta);
        store_moments(at, mean);
        direction = mix(gradient, mean, beta);
    }
    store_y(at, direction);
    store_gradients(at, vec4(0.0));
}
