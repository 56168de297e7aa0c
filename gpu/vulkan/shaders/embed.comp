// y[r] = table[indices[r]] + residual[r]. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

layout(push_constant) uniform Arguments {
    uint first_index;  // Of this piece of the table. An index in another piece finds zeros.
};

INTEGERS(0, indices)
INPUT(1, table)
INPUT(2, residual)
OUTPUT(3, y)

void main() {
    uvec2 at = own_quad(columns_y());
    store_y(at, load_table(uint(indices(at.x)) - first_index, at.y) + load_residual(at));
}
