// y[r] = table[indices[r]] + residual[r]. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INTEGERS(0, indices)
INPUT(1, table)
INPUT(2, residual)
OUTPUT(3, y)

void main() {
    uvec2 at = own_quad(columns_y());
    store_y(at, load_table(indices(at.x), at.y) + load_residual(at));
}
