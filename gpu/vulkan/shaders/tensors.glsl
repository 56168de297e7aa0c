// How every shader reaches its tensors: four elements at a time, as f32, by row and column.
//
// INPUT(0, x) declares load_x(row, column) and block_x(corner, end); OUTPUT adds store_x and store_block_x.
// Whatever lies outside a tensor, or in an absent one, loads as zero and is not stored, so kernels need no edge cases.
// Each shader is compiled with and without F16; the second form asks nothing of a device beyond Vulkan 1.1.

#extension GL_EXT_control_flow_attributes : require
#ifdef F16
#extension GL_EXT_shader_16bit_storage : require
#endif

// One bit for each slot. The driver removes the branches that these decide.
layout(constant_id = 0) const uint PRESENT = 0;
layout(constant_id = 1) const uint HALVES = 0;
layout(constant_id = 2) const uint ALIGNED = 0;  // Offset, stride and every column asked for are multiples of four.
#define HAS(mask, slot) (((mask) >> (slot) & 1u) != 0u)

const uint GROUP_SIZE = 64;
layout(local_size_x = GROUP_SIZE) in;

struct View {
    uint offset, stride, rows, columns;
};
layout(binding = 0) uniform Views { View views[8]; };

// A dispatch spills into a second dimension past 65,535 groups. Its surplus groups find nothing to store.
uint group_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }
uint thread_index() { return group_index() * GROUP_SIZE + gl_LocalInvocationIndex; }
uint divide_up(uint value, uint divisor) { return (value + divisor - 1) / divisor; }

// The row and column of this thread's four elements, for kernels that give each thread one quad.
uvec2 own_quad(uint columns) {
    uint quads = divide_up(columns, 4);
    return uvec2(thread_index() / quads, thread_index() % quads * 4);
}

bvec4 before(uint column, uint end) { return lessThan(column + uvec4(0, 1, 2, 3), uvec4(end)); }

const float LOWEST = -3e38;

#ifdef F16
// Some drivers round toward zero, which would hide an overflow as 65504. The loss scale needs to see it.
vec4 overflowing(vec4 value) { return mix(value, vec4(uintBitsToFloat(0x7f800000u)), greaterThan(abs(value), vec4(65504.0))); }
#define HALF_BUFFERS(access, slot, name)                                              \
    layout(binding = slot + 1) access buffer name##_h1 { float16_t name##_half[]; };  \
    layout(binding = slot + 1) access buffer name##_h4 { f16vec4 name##_halves[]; };
#define IF_HALF(slot, statement) if (HAS(HALVES, slot)) { statement; } else
#else
#define HALF_BUFFERS(access, slot, name)
#define IF_HALF(slot, statement)
#endif

#define TENSOR(access, slot, name)                                                                     \
    layout(binding = slot + 1) access buffer name##_f1 { float name##_float[]; };                      \
    layout(binding = slot + 1) access buffer name##_f4 { vec4 name##_floats[]; };                      \
    HALF_BUFFERS(access, slot, name)                                                                   \
    const bool has_##name = HAS(PRESENT, slot);                                                        \
    uint rows_##name() { return views[slot].rows; }                                                    \
    uint columns_##name() { return views[slot].columns; }                                              \
    uint index_##name(uint row, uint column) { return views[slot].offset + row * views[slot].stride + column; } \
    bool within_##name(uint row, uint column) { return has_##name && row < rows_##name() && column < columns_##name(); } \
    float element_##name(uint row, uint column) {                                                      \
        if (!within_##name(row, column)) return 0.0;                                                   \
        IF_HALF(slot, return float(name##_half[index_##name(row, column)]))                            \
        return name##_float[index_##name(row, column)];                                                \
    }                                                                                                  \
    vec4 load_##name(uint row, uint column, uint end) {                                                \
        vec4 value = vec4(0.0);                                                                        \
        if (!HAS(ALIGNED, slot)) {                                                                     \
            [[unroll]] for (uint i = 0; i < 4; ++i) if (column + i < end) value[i] = element_##name(row, column + i); \
        } else if (column < end && within_##name(row, column)) {                                       \
            IF_HALF(slot, value = vec4(name##_halves[index_##name(row, column) / 4]))                  \
            value = name##_floats[index_##name(row, column) / 4];                                      \
        }                                                                                              \
        return value;                                                                                  \
    }                                                                                                  \
    vec4 load_##name(uint row, uint column) { return load_##name(row, column, ~0u); }                  \
    vec4 load_##name(uvec2 at) { return load_##name(at.x, at.y); }                                     \
    mat4 block_##name(uvec2 corner, uvec2 end) {                                                       \
        mat4 block;                                                                                    \
        [[unroll]] for (uint i = 0; i < 4; ++i) block[i] = load_##name(corner.x + i, corner.y, corner.x + i < end.x ? end.y : 0); \
        return block;                                                                                  \
    }

#define INPUT(slot, name) TENSOR(readonly, slot, name)

#define READ_WRITE

#define OUTPUT(slot, name)                                                                             \
    TENSOR(READ_WRITE, slot, name)                                                                       \
    void store_element_##name(uint row, uint column, float value) {                                    \
        if (!within_##name(row, column)) return;                                                       \
        IF_HALF(slot, name##_half[index_##name(row, column)] = float16_t(overflowing(vec4(value)).x))  \
        name##_float[index_##name(row, column)] = value;                                               \
    }                                                                                                  \
    void store_##name(uint row, uint column, uint end, vec4 value) {                                   \
        if (!HAS(ALIGNED, slot)) {                                                                     \
            [[unroll]] for (uint i = 0; i < 4; ++i) if (column + i < end) store_element_##name(row, column + i, value[i]); \
        } else if (column < end && within_##name(row, column)) {                                       \
            IF_HALF(slot, name##_halves[index_##name(row, column) / 4] = f16vec4(overflowing(value)))  \
            name##_floats[index_##name(row, column) / 4] = value;                                      \
        }                                                                                              \
    }                                                                                                  \
    void store_##name(uint row, uint column, vec4 value) { store_##name(row, column, ~0u, value); }    \
    void store_##name(uvec2 at, vec4 value) { store_##name(at.x, at.y, value); }                       \
    void store_block_##name(uvec2 corner, uvec2 end, mat4 block) {                                     \
        [[unroll]] for (uint i = 0; i < 4; ++i) store_##name(corner.x + i, corner.y, corner.x + i < end.x ? end.y : 0, block[i]); \
    }

// A column of i32, read as name(row).
#define INTEGERS(slot, name)                                                      \
    layout(binding = slot + 1) readonly buffer name##_i1 { int name##_int[]; };   \
    int name(uint row) { return HAS(PRESENT, slot) && row < views[slot].rows ? name##_int[views[slot].offset + row] : 0; }
