// y = gate * sigmoid(gate) * up. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "activations.glsl"

INPUT(0, gate)
INPUT(1, up)
OUTPUT(2, y)

void main() {
    uvec2 at = own_quad(columns_y());
    vec4 gate = load_gate(at);
    store_y(at, gate * sigmoid(gate) * load_up(at));
}
