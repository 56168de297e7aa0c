// y[r] = table[indices[r]] + residual[r]. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "quantised.glsl"

layout(push_constant) uniform Arguments {
    uint first_index;  // Of this piece of the table. An index in another piece finds zeros.
};

INTEGERS(0, indices)
INPUT(1, table)
INPUT(2, residual)
OUTPUT(3, y)

void main() {
    uvec2 at = own_quad(columns_y());
    uint row = uint(indices(at.x)) - first_index;
    store_y(at, (QUANTISED ? dequantised(row, at.y) : load_table(row, at.y)) + load_residual(at));
}
