// Rounds x to signed bytes in groups of 32, for quantised_matmul.comp. One group a thread.
// Its eight words go to `steps`, and its scale and scaled sum to `scales`.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INPUT(0, x)
layout(binding = 2) writeonly buffer Steps { uvec4 steps[]; };
layout(binding = 3) writeonly buffer Scales { vec2 scales[]; };

void main() {
    uint groups = columns_x() / 32;
    uint row = thread_index() / groups;
    if (row >= rows_x()) return;
    vec4 x[8];
    uvec4 magnitudes = uvec4(0);  // As integers they keep their order and NaN is the largest, so it reaches the result.
    FOR(quad, 8) {
        x[quad] = load_x(row, thread_index() % groups * 32 + 4 * quad);
        magnitudes = max(magnitudes, floatBitsToUint(x[quad]) & 0x7fffffffu);
    }
    float scale = uintBitsToFloat(max(max(magnitudes.x, magnitudes.y), max(magnitudes.z, magnitudes.w))) / 127.0;
    float inverse = 1.0 / max(scale, 1e-30);
    float sum = 0.0;
    uvec4 words[2];
    FOR(quad, 8) {
        vec4 rounded = roundEven(x[quad] * inverse);
        uvec4 bytes = (uvec4(ivec4(rounded)) & 255u) << uvec4(0, 8, 16, 24);
        words[quad / 4][quad % 4] = bytes.x | bytes.y | bytes.z | bytes.w;
        sum += sum_of(rounded);
    }
    FOR(i, 2) steps[2 * thread_index() + i] = words[i];
    scales[thread_index()] = vec2(scale, scale * sum);
}
