// y = (x / (1 - rate), or zero where the element's hash is below the threshold) + residual. One quad a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

layout(push_constant) uniform Arguments {
    float rate;
    uint threshold;
    uint site;
};

INPUT(0, x)
INTEGERS(1, seed)
INPUT(2, residual)
OUTPUT(3, y)

// MurmurHash3's finaliser, as on the CPU, so that both devices drop the same elements.
uvec4 scramble(uvec4 x) {
    x = (x ^ x >> 16) * 0x85ebca6bu;
    x = (x ^ x >> 13) * 0xc2b2ae35u;
    return x ^ x >> 16;
}

void main() {
    uvec2 at = own_quad(columns_x());
    uvec4 key = scramble(uvec4(uint(seed(0)) + site * 0x9e3779b9u));
    uvec4 hash = scramble(key + at.x * columns_x() + at.y + uvec4(0, 1, 2, 3));
    vec4 kept = mix(load_x(at) / (1.0 - rate), vec4(0.0), lessThan(hash >> 8, uvec4(threshold)));
    store_y(at, kept + load_residual(at));
}
