// With s = sigmoid(gate): d_gate = d_y * up * s * (1 + gate * (1 - s)), and d_up = d_y * gate * s. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "activations.glsl"

INPUT(0, gate)
INPUT(1, up)
INPUT(2, d_y)
OUTPUT(3, d_gate)
OUTPUT(4, d_up)

void main() {
    uvec2 at = own_quad(columns_d_y());
    vec4 gate = load_gate(at);
    vec4 open = sigmoid(gate);
    vec4 passed = load_d_y(at) * open;
    store_d_gate(at, passed * load_up(at) * (1.0 + gate * (1.0 - open)));
    store_d_up(at, passed * gate);
}
