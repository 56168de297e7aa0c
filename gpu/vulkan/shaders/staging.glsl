// Brings blocks of tensors into shared memory, as packed f16 in the F16 form. A block keeps its tensor's layout, so an
// aligned f16 tensor is copied sixteen bytes at a time with no conversion.
//
// The including shader declares STAGED_QUADS, the size of all its blocks.

#ifdef F16
#define Quad uvec2
Quad pack(vec4 value) {
    value = overflowing(value);
    return uvec2(packHalf2x16(value.xy), packHalf2x16(value.zw));
}
vec4 unpack(Quad quad) { return vec4(unpackHalf2x16(quad.x), unpackHalf2x16(quad.y)); }
#else
#define Quad vec4
#define pack(value) (value)
#define unpack(quad) (quad)
#endif

shared Quad staged[STAGED_QUADS];

struct Block {
    uint first;  // In quads.
    uint rows;
    uint columns;
};

uint staged_index(Block block, uint row, uint column) {
    return block.first + row * PITCH(block.columns) + column / 4;
}

// Eight elements on their way. Packed ones stay as they were loaded, so that nothing waits for them until they are staged.
struct Run {
    uvec4 low, high;
    bool inside;
};

// The group's threads take the runs of a block in turns.
#define TURNS(rows, columns) (((rows) * (columns) / 8 + GROUP_SIZE - 1) / GROUP_SIZE)
uvec2 own_run(Block block, uint turn) {
    uint run = turn * GROUP_SIZE + gl_LocalInvocationIndex;
    return uvec2(run / (block.columns / 8), run % (block.columns / 8) * 8);
}
bool has_run(Block block, uint turn) {
    return block.rows * block.columns / 8 % GROUP_SIZE == 0 || own_run(block, turn).x < block.rows;
}

void stage_run(Block block, uint turn, Run run, bool is_packed) {
    if (!has_run(block, turn)) return;
    uvec2 at = own_run(block, turn);
    uint index = staged_index(block, at.x, at.y);
#ifdef F16
    if (is_packed) {
        staged[index] = mix(uvec2(0), run.low.xy, bvec2(run.inside));
        staged[index + 1] = mix(uvec2(0), run.low.zw, bvec2(run.inside));
        return;
    }
#endif
    staged[index] = pack(uintBitsToFloat(run.low));
    staged[index + 1] = pack(uintBitsToFloat(run.high));
}

// An INPUT with fetch_x. A block is read from `corner`, and whatever lies at or past `end` is zero.
#define STAGED_INPUT(slot, name)                                                                                   \
    INPUT(slot, name)                                                                                              \
    layout(binding = slot + 1) readonly buffer name##_h8 { uvec4 name##_runs[]; };                                 \
    const bool packed_##name = HAS(HALVES & WIDE, slot);                                                           \
    Run fetch_##name(Block block, uint turn, uvec2 corner, uvec2 end) {                                            \
        uvec2 at = corner + own_run(block, turn);                                                                  \
        bool inside = all(lessThan(at, end));                                                                      \
        if (packed_##name) return Run(name##_runs[index_##name(at.x, at.y) / 8 * uint(inside)], uvec4(0), inside); \
        at.x = none_unless(inside, at.x);                                                                          \
        return Run(floatBitsToUint(load_##name(at.x, at.y, end.y)),                                                \
                   floatBitsToUint(load_##name(at.x, at.y + 4, end.y)), inside);                                   \
    }
