// y = activation(scale * a * b + bias + residual), summed in f32, for each member of a batch or each expert.
// A group makes a tile, and each of its crews a patch of that, from slabs of the depth. While it multiplies one slab in
// shared memory, the next is on its way into registers. Quantised weights become floats on that way.
// When the depth is split, each part writes its own copy of the result, one below the other, for sum_parts.comp.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "activations.glsl"
#include "crew.glsl"
#include "quantised.glsl"
#define BOUNDS_SLOT 4
#include "experts.glsl"

layout(constant_id = 9) const uint TILE_ROWS = 64;
layout(constant_id = 10) const uint TILE_COLUMNS = 64;
layout(constant_id = 11) const uint PATCH_ROWS = 32;
layout(constant_id = 12) const uint PATCH_COLUMNS = 32;
layout(constant_id = 13) const uint SLAB = 16;
layout(constant_id = 14) const bool TRANSPOSE_A = false;
layout(constant_id = 15) const bool TRANSPOSE_B = false;
layout(constant_id = 16) const uint ACTIVATION = 0;
layout(push_constant) uniform Arguments {
    float scale;
    uint rows;  // Of one member's result, or of all if the experts divide it.
    uint depth;
    uint parts;
    uint members;
};

const uint A_ROWS = TRANSPOSE_A ? SLAB : TILE_ROWS;
const uint A_COLUMNS = TRANSPOSE_A ? TILE_ROWS : SLAB;
const uint B_ROWS = TRANSPOSE_B ? TILE_COLUMNS : SLAB;
const uint B_COLUMNS = TRANSPOSE_B ? SLAB : TILE_COLUMNS;
const uint STAGED_QUADS = A_ROWS * PITCH(A_COLUMNS) + B_ROWS * PITCH(B_COLUMNS);
#include "fragments.glsl"
#define SLAB_A Block(0, A_ROWS, A_COLUMNS)
#define SLAB_B Block(A_ROWS * PITCH(A_COLUMNS), B_ROWS, B_COLUMNS)

STAGED_INPUT(0, a)
STAGED_INPUT(1, b)
INPUT(2, bias)
INPUT(3, residual)
OUTPUT(5, y)
OUTPUT(6, before_activation)

const uint DOWN = PATCH_ROWS / FRAGMENT_ROWS;
const uint ACROSS = PATCH_COLUMNS / FRAGMENT_COLUMNS;
const uint A_TURNS = TURNS(A_ROWS, A_COLUMNS);
const uint B_TURNS = TURNS(B_ROWS, B_COLUMNS);

// One product of the batch, with the rows at which its tensors start.
struct Member {
    uint rows, depth;
    uint a, b, bias, y;
};

Member member;
uvec2 corner;
Run next_a[A_TURNS];
Run next_b[B_TURNS];

Run fetch_dequantised(uvec2 at) {
    return Run(floatBitsToUint(dequantised(at.x, at.y)), floatBitsToUint(dequantised(at.x, at.y + 4)), true);
}

void fetch_slab(uint first) {
    uvec2 a_size = TRANSPOSE_A ? uvec2(member.depth, member.rows) : uvec2(member.rows, member.depth);
    uvec2 b_size = TRANSPOSE_B ? uvec2(columns_y(), member.depth) : uvec2(member.depth, columns_y());
    uvec2 a_start = uvec2(member.a, 0);
    uvec2 b_start = uvec2(member.b, 0);
    uvec2 in_a = TRANSPOSE_A ? uvec2(first, corner.x) : uvec2(corner.x, first);
    uvec2 in_b = TRANSPOSE_B ? uvec2(corner.y, first) : uvec2(first, corner.y);
    FOR(turn, A_TURNS) next_a[turn] = fetch_a(SLAB_A, turn, a_start + in_a, a_start + a_size);
    FOR(turn, B_TURNS) {
        next_b[turn] = QUANTISED ? fetch_dequantised(b_start + in_b + own_run(SLAB_B, turn))
                                 : fetch_b(SLAB_B, turn, b_start + in_b, b_start + b_size);
    }
}

// The residuals come first, since a load that followed a store would have to wait for it.
void finish(uint part, uvec2 fragment, Sums sums) {
    Quads residuals;
    FOR(i, OWN_QUADS) residuals[i] = load_residual(fragment + quad_place(i) + uvec2(member.y, 0));
    vec4 bias = load_bias(member.bias, fragment.y + quad_place(0).y);
    Quads quads = quads_of(sums);
    FOR(i, OWN_QUADS) {
        uvec2 at = fragment + quad_place(i);
        at.x = none_unless(at.x < member.rows, part * members * rows + member.y + at.x);
        vec4 value = scale * quads[i] + bias + residuals[i];
        store_before_activation(at, value);
        store_y(at, activate(ACTIVATION, value));
    }
}

// Finds the group's member and corner, and returns its part of the depth.
uint find_place() {
    const bool DIVIDES_RESULT = BY_EXPERT && !TRANSPOSE_A;
    // The shorter side runs fastest, so that the larger factor passes through the cache once.
    uvec2 tiles = uvec2(DIVIDES_RESULT ? most_tiles(TILE_ROWS, rows) : divide_up(rows, TILE_ROWS),
                        divide_up(columns_y(), TILE_COLUMNS));
    uint tile = group_index() % (tiles.x * tiles.y);
    corner = tiles.x < tiles.y ? uvec2(tile % tiles.x, tile / tiles.x) : uvec2(tile / tiles.y, tile % tiles.y);
    uint index = group_index() / (tiles.x * tiles.y) % members;
    uint b_rows = TRANSPOSE_B ? columns_y() : depth;
    if (DIVIDES_RESULT) {
        Stretch own = rows_of_tile(corner.x, TILE_ROWS, rows);
        member = Member(own.end - own.first, depth, own.first, own.expert * b_rows, own.expert, own.first);
        corner.x = 0;
    } else if (BY_EXPERT) {
        Stretch own = rows_of_expert(index, 0);
        member = Member(rows, own.end - own.first, own.first, own.first, index, index * rows);
    } else {
        member = Member(rows, depth, index * (TRANSPOSE_A ? depth : rows), index * b_rows, 0, index * rows);
    }
    corner *= uvec2(TILE_ROWS, TILE_COLUMNS);
    return group_index() / (tiles.x * tiles.y) / members;
}

void main() {
    uint part = find_place();
    if (member.rows == 0) return;
    const uint DEEPEST_SLAB = 32;  // So that every form of this shader splits the depth at the same places.
    uint part_depth = divide_up(divide_up(member.depth, parts), DEEPEST_SLAB) * DEEPEST_SLAB;
    uint end = min(member.depth, (part + 1) * part_depth);

    const uint PATCHES_ACROSS = TILE_COLUMNS / PATCH_COLUMNS;
    uvec2 own = uvec2(crew_index() / PATCHES_ACROSS * PATCH_ROWS, crew_index() % PATCHES_ACROSS * PATCH_COLUMNS);
    Sums sums[DOWN * ACROSS];
    FOR(i, DOWN * ACROSS) sums[i] = Sums(0.0);

    fetch_slab(part * part_depth);
    [[dont_unroll]] for (uint first = part * part_depth; first < end; first += SLAB) {
        barrier();
        FOR(turn, A_TURNS) stage_run(SLAB_A, turn, next_a[turn], packed_a);
        FOR(turn, B_TURNS) stage_run(SLAB_B, turn, next_b[turn], packed_b);
        barrier();
        if (first + SLAB < end) fetch_slab(first + SLAB);
        FOR_DEPTH(d, SLAB) {
            Right rights[ACROSS];
            FOR(j, ACROSS) rights[j] = load_right(SLAB_B, !TRANSPOSE_B, own.y + j * FRAGMENT_COLUMNS, d);
            FOR(i, DOWN) {
                Left left = load_left(SLAB_A, TRANSPOSE_A, own.x + i * FRAGMENT_ROWS, d);
                FOR(j, ACROSS) sums[i * ACROSS + j] = multiply_add(left, rights[j], sums[i * ACROSS + j]);
            }
        }
    }

    FOR(i, DOWN * ACROSS) {
        finish(part, corner + own + uvec2(i / ACROSS * FRAGMENT_ROWS, i % ACROSS * FRAGMENT_COLUMNS), sums[i]);
    }
}
