// What the kernels for a plain layer share: y = activation(product + bias + residual).
#include "activations.glsl"
#define BOUNDS_SLOT 4
#include "experts.glsl"

layout(constant_id = 6) const uint ACTIVATION = 0;

INPUT(2, bias)
INPUT(3, residual)
OUTPUT(6, y)

// The row of the weights that gives this column.
uint weight_row(uint expert, uint column) { return expert * columns_y() + column; }

void finish(uint expert, uint row, uint column, vec4 product) {
    store_y(row, column, activate(ACTIVATION, product + load_bias(expert, column) + load_residual(row, column)));
}
