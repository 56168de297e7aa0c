// y = g * sigmoid(alpha * g) * (1 + u), where g and u have their expert's bias and are clamped. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "clamped_swiglu.glsl"

OUTPUT(5, y)

void main() {
    uvec2 at = own_quad(columns_y());
    vec4 gate = load_gate(at);
    vec4 up = load_up(at);
    uint expert = has_gate_bias ? expert_of(at.x) : 0;
    Clamped x = clamped(gate + load_gate_bias(expert, at.y), up + load_up_bias(expert, at.y));
    store_y(at, x.g * x.open * x.factor);
}
