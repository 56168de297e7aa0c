// y[token] = the sum of share * rows[place] over its choices, plus the residual. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

layout(constant_id = 5) const uint CHOICES = 2;

INPUT(0, rows)
INTEGERS(1, places)
INPUT(2, shares)
INPUT(3, residual)
OUTPUT(4, y)

void main() {
    uvec2 at = own_quad(columns_y());
    vec4 sum = vec4(0.0);
    FOR(j, CHOICES) sum += (has_shares ? element_shares(at.x, j) : 1.0) * load_rows(places(at.x * CHOICES + j), at.y);
    store_y(at, sum + load_residual(at));
}
