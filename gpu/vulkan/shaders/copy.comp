// y[first_row + r] = x[r]. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INPUT(0, x)
INTEGERS(1, first_row)
OUTPUT(2, y)

void main() {
    uvec2 at = own_quad(columns_x());
    if (at.x < rows_x()) store_y(first_row(0) + at.x, at.y, load_x(at));
}
