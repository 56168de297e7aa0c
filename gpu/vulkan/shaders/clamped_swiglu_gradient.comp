// With s = sigmoid(alpha * g): d_gate = d_y * (1 + u) * s * (1 + alpha * g * (1 - s)) and d_up = d_y * g * s, or zero
// where they were clamped. A thread has one quad of every so many rows of one expert, and leaves its sums for the biases.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "clamped_swiglu.glsl"

layout(push_constant) uniform Arguments { uint parts; };

INPUT(5, d_y)
OUTPUT(6, d_gate)
OUTPUT(7, d_up)
OUTPUT(8, gate_parts)
OUTPUT(9, up_parts)

void main() {
    uvec2 at = own_quad(columns_d_y());
    if (at.x >= parts * experts()) return;
    Stretch own = rows_of_expert(at.x % experts(), 0);
    vec4 gate_bias = load_gate_bias(own.expert, at.y);
    vec4 up_bias = load_up_bias(own.expert, at.y);
    vec4 gate_sum = vec4(0.0);
    vec4 up_sum = vec4(0.0);
    for (uint row = own.first + at.x / experts(); row < own.end; row += parts) {
        Clamped x = clamped(load_gate(row, at.y) + gate_bias, load_up(row, at.y) + up_bias);
        vec4 passed = load_d_y(row, at.y) * x.open;
        vec4 to_gate = mix(passed * x.factor * (1.0 + ALPHA * x.g * (1.0 - x.open)), vec4(0.0), x.gate_is_cut);
        vec4 to_up = mix(passed * x.g, vec4(0.0), x.up_is_cut);
        store_d_gate(row, at.y, to_gate);
        store_d_up(row, at.y, to_up);
        gate_sum += to_gate;
        up_sum += to_up;
    }
    store_gate_parts(at, gate_sum);
    store_up_parts(at, up_sum);
}
