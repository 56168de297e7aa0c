// Products of staged blocks, a fragment at a time, summed in f32. This is all that differs between the kernels for
// cooperative matrices and those for plain registers.
//
//   load_left, load_right   a fragment of a factor, whose block has the depth across or down
//   multiply_add            Sums += Left * Right
//   quads_of                this thread's quads of some Sums, each of which lies at quad_place
//   sums_of                 the way back
#include "staging.glsl"

#define Quads mat4  // Its first OWN_QUADS columns count.

#ifdef COOPERATIVE

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_DEPTH, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_DEPTH, FRAGMENT_COLUMNS, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_COLUMNS, gl_MatrixUseAccumulator>
#define multiply_add coopMatMulAdd

const int BY_ROWS = gl_CooperativeMatrixLayoutRowMajor;
const int BY_COLUMNS = gl_CooperativeMatrixLayoutColumnMajor;

Left load_left(Block block, bool depth_is_down, uint row, uint depth) {
    Left left;
    if (depth_is_down) {
        coopMatLoad(left, staged, staged_index(block, depth, row), PITCH(block.columns), BY_COLUMNS);
    } else {
        coopMatLoad(left, staged, staged_index(block, row, depth), PITCH(block.columns), BY_ROWS);
    }
    return left;
}

Right load_right(Block block, bool depth_is_down, uint column, uint depth) {
    Right right;
    if (depth_is_down) {
        coopMatLoad(right, staged, staged_index(block, depth, column), PITCH(block.columns), BY_ROWS);
    } else {
        coopMatLoad(right, staged, staged_index(block, column, depth), PITCH(block.columns), BY_COLUMNS);
    }
    return right;
}

// Only the driver knows which thread has which element, so sums reach their threads through a tray for each crew.
shared vec4 trays[GROUP_SIZE * OWN_QUADS];
uint own_tray() { return crew_index() * CREW * OWN_QUADS; }

uvec2 quad_place(uint i) { return uvec2((i * CREW + crew_lane()) / ROW_LANES, crew_lane() % ROW_LANES * 4); }

Quads quads_of(Sums sums) {
    crew_barrier();
    coopMatStore(sums, trays, own_tray(), ROW_LANES, BY_ROWS);
    crew_barrier();
    Quads quads;
    FOR(i, OWN_QUADS) quads[i] = trays[own_tray() + i * CREW + crew_lane()];
    return quads;
}

Sums sums_of(Quads quads) {
    crew_barrier();
    FOR(i, OWN_QUADS) trays[own_tray() + i * CREW + crew_lane()] = quads[i];
    crew_barrier();
    Sums sums;
    coopMatLoad(sums, trays, own_tray(), ROW_LANES, BY_ROWS);
    return sums;
}

#define multiply_elements(a, b) ((a) * (b))

#else

// A column of each of these is a row of the thread's 4 x 4.
#define Left mat4
#define Right mat4
#define Sums mat4

uvec2 quad_place(uint i) { return uvec2(crew_lane() / ROW_LANES * 4 + i, crew_lane() % ROW_LANES * 4); }

mat4 load_square(Block block, uint row, uint column) {
    mat4 square;
    FOR(i, 4) square[i] = unpack(staged[staged_index(block, row + i, column)]);
    return square;
}

Left load_left(Block block, bool depth_is_down, uint row, uint depth) {
    row += quad_place(0).x;
    return depth_is_down ? transpose(load_square(block, depth, row)) : load_square(block, row, depth);
}

Right load_right(Block block, bool depth_is_down, uint column, uint depth) {
    column += quad_place(0).y;
    return depth_is_down ? load_square(block, depth, column) : transpose(load_square(block, column, depth));
}

Sums multiply_add(Left left, Right right, Sums sums) {
    FOR(d, 4) FOR(i, 4) sums[i] = fma(vec4(left[i][d]), right[d], sums[i]);
    return sums;
}

#define quads_of(sums) (sums)
#define sums_of(quads) (quads)
#define multiply_elements matrixCompMult

#endif
