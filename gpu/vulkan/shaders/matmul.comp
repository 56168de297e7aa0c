// y = activation(scale * a * b + bias) + residual, summed in f32.
// A group makes a 64 x 64 tile, 8 x 8 a thread, from slabs 16 deep that it stages in shared memory as packed f16.
// When the depth is split, each part writes its own copy of the result, one below the other, for sum_parts.comp.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "activations.glsl"

layout(constant_id = 3) const bool TRANSPOSE_A = false;
layout(constant_id = 4) const bool TRANSPOSE_B = false;
layout(constant_id = 5) const bool GELU = false;
layout(push_constant) uniform Arguments {
    float scale;
    uint part_depth;
};

INPUT(0, a)
INPUT(1, b)
INPUT(2, bias)
INPUT(3, residual)
OUTPUT(4, y)
OUTPUT(5, before_activation)

const uint TILE = 64;
const uint SLAB = 16;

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

// [depth][rows of a, or columns of b]. The spare quad spreads the staging writes over the banks.
shared Quad slab_a[SLAB][TILE / 4 + 1];
shared Quad slab_b[SLAB][TILE / 4 + 1];

// Each thread stages one 4 x 4 block of a slab: (quad of the depth, quad of the tile). Neighbours follow memory.
uvec2 staged_block(bool depth_is_contiguous) {
    uint self = gl_LocalInvocationIndex;
    return depth_is_contiguous ? uvec2(self % 4, self / 4) : uvec2(self / 16, self % 16);
}

void main() {
    uint rows = TRANSPOSE_A ? columns_a() : rows_a();
    uint depth = TRANSPOSE_A ? rows_a() : columns_a();
    uvec2 tiles = uvec2(divide_up(rows, TILE), divide_up(columns_y(), TILE));
    uint part = group_index() / (tiles.x * tiles.y);
    uvec2 corner = uvec2(group_index() / tiles.y % tiles.x, group_index() % tiles.y) * TILE;
    uint end = min(depth, (part + 1) * part_depth);

    uvec2 of_a = staged_block(!TRANSPOSE_A);
    uvec2 of_b = staged_block(TRANSPOSE_B);
    uvec2 own = uvec2(gl_LocalInvocationIndex / 8, gl_LocalInvocationIndex % 8);

    // Four blocks, half a tile apart, so that neighbouring threads read and write neighbouring quads.
    mat4 sums[2][2] = {{mat4(0.0), mat4(0.0)}, {mat4(0.0), mat4(0.0)}};
    for (uint first = part * part_depth; first < end; first += SLAB) {
        uvec2 at_a = uvec2(first, corner.x) + 4 * of_a;
        uvec2 at_b = uvec2(first, corner.y) + 4 * of_b;
        mat4 from_a = TRANSPOSE_A ? block_a(at_a, uvec2(~0u)) : transpose(block_a(at_a.yx, uvec2(~0u)));
        mat4 from_b = TRANSPOSE_B ? transpose(block_b(at_b.yx, uvec2(~0u))) : block_b(at_b, uvec2(~0u));
        barrier();
        [[unroll]] for (uint i = 0; i < 4; ++i) {
            slab_a[4 * of_a.x + i][of_a.y] = pack(from_a[i]);
            slab_b[4 * of_b.x + i][of_b.y] = pack(from_b[i]);
        }
        barrier();
        [[unroll]] for (uint d = 0; d < SLAB; ++d) {
            vec4 left[2] = {unpack(slab_a[d][own.x]), unpack(slab_a[d][own.x + 8])};
            vec4 right[2] = {unpack(slab_b[d][own.y]), unpack(slab_b[d][own.y + 8])};
            [[unroll]] for (uint i = 0; i < 4; ++i) sums[i / 2][i % 2] += outerProduct(right[i % 2], left[i / 2]);
        }
    }

    [[unroll]] for (uint i = 0; i < 16; ++i) {
        uvec2 half_tile = uvec2(i / 8, i / 4 % 2);
        uvec2 at = corner + half_tile * (TILE / 2) + 4 * own + uvec2(i % 4, 0);
        if (at.x >= rows) continue;
        vec4 value = scale * sums[half_tile.x][half_tile.y][i % 4] + load_bias(0, at.y);
        store_before_activation(at, value);
        store_y(part * rows + at.x, at.y, (GELU ? gelu(value) : value) + load_residual(at));
    }
}
