// How every shader reaches its tensors: four elements at a time, as f32, by row and column.
//
// INPUT(0, x) declares load_x(row, column); OUTPUT adds store_x. Whatever lies outside a tensor, or in an absent one,
// loads as zero and is not stored, so kernels need no edge cases. Such a load reads the start of the binding and
// discards it, because a branch would keep a GPU from having several loads under way.
// Each shader is compiled with and without F16; the second form asks nothing of a device beyond Vulkan 1.1.

#extension GL_EXT_control_flow_attributes : require
#ifdef F16
#extension GL_EXT_shader_16bit_storage : require
#endif
#ifdef COOPERATIVE
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#endif

// One bit for each slot. The driver removes the branches that these decide.
layout(constant_id = 0) const uint PRESENT = 0;
layout(constant_id = 1) const uint HALVES = 0;
layout(constant_id = 2) const uint ALIGNED = 0;  // Offset, stride and every column asked for are multiples of four,
layout(constant_id = 3) const uint WIDE = 0;     // or of eight.
#define HAS(mask, slot) (((mask) >> (slot) & 1u) != 0u)

layout(constant_id = 4) const uint GROUP_SIZE = 128;
layout(local_size_x_id = 4) in;

struct View {
    uint offset, stride, rows, columns;
};
layout(binding = 0) uniform Views {
    View views[12];
    uint first_group;  // A long dispatch is cut into several.
};

#define FOR(i, count) [[unroll]] for (uint i = 0; i < (count); ++i)

uint group_index() { return first_group + gl_WorkGroupID.x; }
uint thread_index() { return group_index() * GROUP_SIZE + gl_LocalInvocationIndex; }
uint divide_up(uint value, uint divisor) { return (value + divisor - 1) / divisor; }

// The row and column of this thread's four elements, for kernels that give each thread one quad.
uvec2 own_quad(uint columns) {
    uint quads = divide_up(columns, 4);
    return uvec2(thread_index() / quads, thread_index() % quads * 4);
}

// A row or column that lies outside every tensor.
uint none_unless(bool condition, uint index) { return mix(~0u, index, condition); }

bvec4 before(uint column, uint end) { return lessThan(column + uvec4(0, 1, 2, 3), uvec4(end)); }

float sum_of(vec4 values) { return values.x + values.y + values.z + values.w; }
float max_of(vec4 values) { return max(max(values.x, values.y), max(values.z, values.w)); }

const float LOWEST = -3e38;

#ifdef F16
// Some drivers round toward zero, which would hide an overflow as 65504. The loss scale needs to see it.
vec4 overflowing(vec4 value) {
    return mix(value, vec4(uintBitsToFloat(0x7f800000u)), greaterThan(abs(value), vec4(65504.0)));
}
#define HALF_BUFFERS(access, slot, name)                                             \
    layout(binding = slot + 1) access buffer name##_h1 { float16_t name##_half[]; }; \
    layout(binding = slot + 1) access buffer name##_h4 { f16vec4 name##_halves[]; };
#define IF_HALF(slot, statement) if (HAS(HALVES, slot)) { statement; } else
#else
#define HALF_BUFFERS(access, slot, name)
#define IF_HALF(slot, statement)
#endif

#define TENSOR(access, slot, name)                                                                              \
    layout(binding = slot + 1) access buffer name##_f1 { float name##_float[]; };                               \
    layout(binding = slot + 1) access buffer name##_f4 { vec4 name##_floats[]; };                               \
    HALF_BUFFERS(access, slot, name)                                                                            \
    const bool has_##name = HAS(PRESENT, slot);                                                                 \
    uint rows_##name() { return views[slot].rows; }                                                             \
    uint columns_##name() { return views[slot].columns; }                                                       \
    uint index_##name(uint row, uint column) { return views[slot].offset + row * views[slot].stride + column; } \
    bool within_##name(uint row, uint column) {                                                                 \
        return has_##name && all(lessThan(uvec2(row, column), uvec2(rows_##name(), columns_##name())));         \
    }                                                                                                           \
    float element_##name(uint row, uint column) {                                                               \
        if (!has_##name) return 0.0;                                                                            \
        bool inside = within_##name(row, column);                                                               \
        uint index = index_##name(row, column) * uint(inside);                                                  \
        float value;                                                                                            \
        IF_HALF(slot, value = float(name##_half[index])) value = name##_float[index];                           \
        return inside ? value : 0.0;                                                                            \
    }                                                                                                           \
    vec4 load_##name(uint row, uint column, uint end) {                                                         \
        vec4 value = vec4(0.0);                                                                                 \
        if (!HAS(ALIGNED, slot)) {                                                                              \
            FOR(i, 4) value[i] = element_##name(row, none_unless(column + i < end, column + i));                \
        } else if (has_##name) {                                                                                \
            bool inside = within_##name(row, none_unless(column < end, column));                                \
            uint index = index_##name(row, column) / 4 * uint(inside);                                          \
            IF_HALF(slot, value = vec4(name##_halves[index])) value = name##_floats[index];                     \
            value = mix(vec4(0.0), value, bvec4(inside));                                                       \
        }                                                                                                       \
        return value;                                                                                           \
    }                                                                                                           \
    vec4 load_##name(uint row, uint column) { return load_##name(row, column, ~0u); }                           \
    vec4 load_##name(uvec2 at) { return load_##name(at.x, at.y); }

#define INPUT(slot, name) TENSOR(readonly, slot, name)

#define READ_WRITE

#define OUTPUT(slot, name)                                                                            \
    TENSOR(READ_WRITE, slot, name)                                                                    \
    void store_element_##name(uint row, uint column, float value) {                                   \
        if (!within_##name(row, column)) return;                                                      \
        IF_HALF(slot, name##_half[index_##name(row, column)] = float16_t(overflowing(vec4(value)).x)) \
        name##_float[index_##name(row, column)] = value;                                              \
    }                                                                                                 \
    void store_##name(uint row, uint column, uint end, vec4 value) {                                  \
        if (!HAS(ALIGNED, slot)) {                                                                    \
            FOR(i, 4) store_element_##name(row, none_unless(column + i < end, column + i), value[i]); \
        } else if (within_##name(row, none_unless(column < end, column))) {                           \
            IF_HALF(slot, name##_halves[index_##name(row, column) / 4] = f16vec4(overflowing(value))) \
            name##_floats[index_##name(row, column) / 4] = value;                                     \
        }                                                                                             \
    }                                                                                                 \
    void store_##name(uint row, uint column, vec4 value) { store_##name(row, column, ~0u, value); }   \
    void store_##name(uvec2 at, vec4 value) { store_##name(at.x, at.y, value); }

// A column of i32, read as name(row).
#define INTEGERS(slot, name)                                                         \
    layout(binding = slot + 1) readonly buffer name##_i1 { int name##_int[]; };      \
    int name(uint row) {                                                             \
        if (!HAS(PRESENT, slot)) return 0;                                           \
        int value = name##_int[views[slot].offset + min(row, views[slot].rows - 1)]; \
        return row < views[slot].rows ? value : 0;                                   \
    }

#define INTEGER_OUTPUT(slot, name)                                               \
    layout(binding = slot + 1) writeonly buffer name##_i1 { int name##_int[]; }; \
    void store_##name(uint row, uint value) { name##_int[views[slot].offset + row] = int(value); }
