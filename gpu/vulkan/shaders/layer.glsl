// What the kernels for a plain layer share: y = activation(product + bias + residual).
#include "activations.glsl"

layout(constant_id = 6) const uint ACTIVATION = 0;

INPUT(2, bias)
INPUT(3, residual)
OUTPUT(5, y)

void finish(uint row, uint column, vec4 product) {
    store_y(row, column, activate(ACTIVATION, product + load_bias(0, column) + load_residual(row, column)));
}
