// d_x = d_y * gelu'(x). One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "activations.glsl"

INPUT(0, x)
INPUT(1, d_y)
OUTPUT(2, d_x)

void main() {
    uvec2 at = own_quad(columns_x());
    store_d_x(at, load_d_y(at) * gelu_slope(load_x(at)));
}
