// A layer with quantised weights, on packed integer dot products with what quantise.comp made of x.
// A group makes a tile 64 columns wide, from slabs of two groups of the depth. A thread makes four columns of OWN_ROWS
// rows. While it multiplies one slab in shared memory, the next is on its way into registers.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
#include "tensors.glsl"
#include "layer.glsl"
#include "quantised.glsl"

// OpSDot on 4 x 8 bits, by its numbers, since Debian's glslang has no name for it.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packed_dot(uint a, uint b, spirv_literal int format);

layout(constant_id = 5) const uint OWN_ROWS = 8;  // Or four.
const uint ACROSS = 16;  // Threads. There are eight such rows of them.
const uint TILE_ROWS = 8 * OWN_ROWS;
const uint SLAB = 2;
const uint X_TURNS = OWN_ROWS / 4;

layout(binding = 1) readonly buffer Steps { uvec4 x_steps[]; };
layout(binding = 6) readonly buffer XScales { vec2 x_scales[]; };

shared uvec4 staged_x[TILE_ROWS][2 * SLAB];
shared vec2 staged_x_scales[TILE_ROWS][SLAB];
shared uvec4 staged_quads[SLAB][8][ACROSS];
shared Scales staged_scales[SLAB][ACROSS];

uint across, down, groups;
Stretch own;  // The tile has the first of these rows.
uint first_column;
uvec4 next_x[X_TURNS];
vec2 next_x_scales[X_TURNS];
uvec4 next_quads[SLAB];
Scales next_scales;

// Four threads share a row of x.
uvec2 own_x(uint turn) { return uvec2(turn * 32 + gl_LocalInvocationIndex / 4, gl_LocalInvocationIndex % 4); }

void fetch_slab(uint first) {
    FOR(turn, X_TURNS) {
        uvec2 at = own_x(turn);
        uint group = first + at.y / 2;
        uint index = min(own.first + at.x, own.end - 1) * groups + min(group, groups - 1);
        next_x[turn] = x_steps[2 * index + at.y % 2];
        next_x_scales[turn] = mix(vec2(0.0), x_scales[index], bvec2(group < groups));
    }
    uint row = weight_row(own.expert, first_column + 4 * across);
    FOR(g, SLAB) next_quads[g] = quads_of_rows(place_of(row, first + g), down);
    next_scales = scales_at(place_of(row, first + down % SLAB));
}

// Takes the zero from each byte. The top bits keep one from borrowing from the next.
uvec4 made_signed(uvec4 quads) {
    const uint TOPS = 0x80808080u;
    return (BITS == 8 ? quads : (quads | TOPS) - ZERO * 0x01010101u) ^ TOPS;
}

void stage_slab() {
    FOR(turn, X_TURNS) {
        uvec2 at = own_x(turn);
        staged_x[at.x][at.y] = next_x[turn];
        if (at.y % 2 == 0) staged_x_scales[at.x][at.y / 2] = next_x_scales[turn];
    }
    FOR(g, SLAB) staged_quads[g][down][across] = made_signed(next_quads[g]);
    if (down < SLAB) staged_scales[down][across] = next_scales;
}

void main() {
    across = gl_LocalInvocationIndex % ACROSS;
    down = gl_LocalInvocationIndex / ACROSS;
    groups = views[1].columns / 32;
    uint tiles_down = most_tiles(TILE_ROWS, rows_y());
    own = rows_of_tile(group_index() % tiles_down, TILE_ROWS, rows_y());
    if (own.first == own.end) return;
    first_column = group_index() / tiles_down * 4 * ACROSS;
    vec4 sums[OWN_ROWS];
    FOR(r, OWN_ROWS) sums[r] = vec4(0.0);

    fetch_slab(0);
    [[dont_unroll]] for (uint first = 0; first < groups; first += SLAB) {
        barrier();
        stage_slab();
        barrier();
        if (first + SLAB < groups) fetch_slab(first + SLAB);
        [[dont_unroll]] for (uint g = 0; g < SLAB; ++g) {
            uvec4 quads[8];
            FOR(quad, 8) quads[quad] = staged_quads[g][quad][across];
            Scales scales = staged_scales[g][across];
            FOR(r, OWN_ROWS) {
                ivec4 dots[2] = {ivec4(0), ivec4(0)};
                FOR(side, 2) {
                    uvec4 x = staged_x[r * 8 + down][2 * g + side];
                    FOR(i, 4) FOR(c, 4) dots[SCALES_HALVES ? side : 0][c] += packed_dot(x[i], quads[4 * side + i][c], 0);
                }
                vec2 x_scale = staged_x_scales[r * 8 + down][g];
                vec4 product = vec4(dots[0]) * scales.first;
                if (SCALES_HALVES) product += vec4(dots[1]) * scales.second;
                sums[r] += product * x_scale.x;
                if (HAS_OFFSET) sums[r] += scales.second * x_scale.y;
            }
        }
    }
    FOR(r, OWN_ROWS) {
        uint row = own.first + r * 8 + down;
        finish(own.expert, none_unless(row < own.end, row), first_column + 4 * across, sums[r]);
    }
}
