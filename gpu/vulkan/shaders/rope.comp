// With gains, each head is first divided by its root mean square and multiplied by its gain. Then, for its two halves,
// (low, high) = (low * cos - high * sin, high * cos + low * sin). One team a head.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "rope.glsl"

OUTPUT(4, y)

void main() {
    uint row = team_index() / heads();
    uint head = team_index() % heads();
    mat2x4 value = LOAD_PAIRS(source, row, head);
    if (has_query_gain) {
        value = matrixCompMult(value * inversesqrt(mean_product(value, value) + epsilon), gain_of(head));
    }
    value = turned(value, row, 1.0);
    STORE_PAIRS(y, row, head, value)
}
