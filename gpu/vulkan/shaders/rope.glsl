// What RoPE and its gradient share. A team has one head of one row. Each thread has four pairs of it, as a mat2x4 of
// their low and their high members.
#include "team.glsl"

layout(push_constant) uniform Arguments {
    float epsilon;
    uint query_heads;
    uint groups;
};

INPUT(0, source)
INPUT(1, angles)
INPUT(2, query_gain)
INPUT(3, key_gain)

uint pairs() { return columns_angles() / 2; }
uint heads() { return columns_source() / columns_angles(); }

// The column of this thread's quad of a half of a head, and where that half ends.
#define HALF(head, side) (2 * (head) + side) * pairs() + quad_column(0), (2 * (head) + side + 1) * pairs()
#define LOAD_PAIRS(name, row, head) mat2x4(load_##name(row, HALF(head, 0)), load_##name(row, HALF(head, 1)))
#define STORE_PAIRS(name, row, head, value)     \
    store_##name(row, HALF(head, 0), value[0]); \
    store_##name(row, HALF(head, 1), value[1]);

// `direction` is 1 or -1.
mat2x4 turned(mat2x4 value, uint row, float direction) {
    mat2x4 angles = LOAD_PAIRS(angles, row % rows_angles(), 0);
    vec4 sine = direction * angles[1];
    return mat2x4(value[0] * angles[0] - value[1] * sine, value[1] * angles[0] + value[0] * sine);
}

mat2x4 gain_of(uint head) { return head < query_heads ? LOAD_PAIRS(query_gain, 0, 0) : LOAD_PAIRS(key_gain, 0, 0); }

float mean_product(mat2x4 a, mat2x4 b) { return team_sum(dot(a[0], b[0]) + dot(a[1], b[1])) / columns_angles(); }
