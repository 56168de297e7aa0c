// Finishes up to six sums. For each, y = the sum of its parts, which lie one below the other, or y += that.
// A quad of y has `lanes` threads, each of which takes every so many parts, and the order is fixed.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

struct Sum {
    uint groups;
    uint lanes;  // A power of two.
    uint adds;
};
layout(push_constant) uniform Arguments { Sum sums[6]; };

shared vec4 lane_sums[GROUP_SIZE];

#define SUM(n)                                                                                       \
    INPUT(n, parts##n)                                                                               \
    OUTPUT(6 + n, y##n)                                                                              \
    void finish##n(uint group) {                                                                     \
        uint self = gl_LocalInvocationIndex;                                                         \
        uint quads = GROUP_SIZE / sums[n].lanes;                                                     \
        uint quad = group * quads + self % quads;                                                    \
        uint across = divide_up(columns_y##n(), 4);                                                  \
        uvec2 at = uvec2(quad / across, quad % across * 4);                                          \
        vec4 sum = vec4(0.0);                                                                        \
        uint step = sums[n].lanes * rows_y##n();                                                     \
        for (uint row = at.x + self / quads * rows_y##n(); row < rows_parts##n(); row += step) {     \
            sum += load_parts##n(row, at.y);                                                         \
        }                                                                                            \
        lane_sums[self] = sum;                                                                       \
        barrier();                                                                                   \
        if (self >= quads) return;                                                                   \
        for (uint other = self + quads; other < GROUP_SIZE; other += quads) sum += lane_sums[other]; \
        store_y##n(at, sums[n].adds != 0 ? load_y##n(at) + sum : sum);                               \
    }
SUM(0)
SUM(1)
SUM(2)
SUM(3)
SUM(4)
SUM(5)

// Once a group has found its sum, the subtraction wraps around, and no later one matches.
#define TRY(n)                                                \
    if (has_y##n && group < sums[n].groups) finish##n(group); \
    group -= sums[n].groups;

void main() {
    uint group = group_index();
    TRY(0) TRY(1) TRY(2) TRY(3) TRY(4) TRY(5)
}
