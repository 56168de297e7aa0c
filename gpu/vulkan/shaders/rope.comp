// (low, high) = (low * cos - high * sin, high * cos + low * sin), for the two halves of each head.
// Four pairs a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

layout(push_constant) uniform Arguments { float direction; };

INPUT(0, x)
INPUT(1, angles)
OUTPUT(2, y)

void main() {
    uint pairs = columns_angles() / 2;
    uint heads = columns_x() / columns_angles();
    uvec2 at = own_quad(pairs);
    uint row = at.x / heads;
    uint middle = (at.x % heads * 2 + 1) * pairs;

    vec4 cosine = load_angles(row % rows_angles(), at.y);
    vec4 sine = direction * load_angles(row % rows_angles(), pairs + at.y);
    vec4 low = load_x(row, middle - pairs + at.y);
    vec4 high = load_x(row, middle + at.y);
    store_y(row, middle - pairs + at.y, middle, low * cosine - high * sine);
    store_y(row, middle + at.y, middle + pairs, high * cosine + low * sine);
}
