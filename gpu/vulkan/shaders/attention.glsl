// What the three attention shaders share. A group works on tiles of 32 x 32, of which each thread holds a 4 x 4 block
// as a mat4 of rows. A head wider than 32 is taken in CHUNKS, so the shared memory is the same for every model.

layout(constant_id = 3) const uint CHUNKS = 1;
layout(push_constant) uniform Arguments {
    uint head_size;
    uint query_count;  // Queries in a sequence.
};

INPUT(0, q)
INPUT(1, k)
INPUT(2, v)

const uint TILE = 32;
shared vec4 left_tile[TILE][TILE / 4 + 1];
shared vec4 right_tile[TILE][TILE / 4 + 1];
shared vec4 row_parts[GROUP_SIZE];

// This thread's block: (row, column), in quads.
uvec2 own_block() { return uvec2(gl_LocalInvocationIndex / 8, gl_LocalInvocationIndex % 8); }

// This thread's block of the product of two tiles, each of which may be transposed first.
mat4 tile_product(mat4 left, bool transpose_left, mat4 right, bool transpose_right) {
    uvec2 own = own_block();
    uvec2 left_at = transpose_left ? own : own.yx;
    uvec2 right_at = transpose_right ? own.yx : own;
    if (!transpose_left) left = transpose(left);
    if (transpose_right) right = transpose(right);
    barrier();
    [[unroll]] for (uint i = 0; i < 4; ++i) {
        left_tile[4 * left_at.x + i][left_at.y] = left[i];
        right_tile[4 * right_at.x + i][right_at.y] = right[i];
    }
    barrier();
    mat4 sum = mat4(0.0);
    for (uint d = 0; d < TILE; ++d) sum += outerProduct(right_tile[d][own.y], left_tile[d][own.x]);
    return sum;
}

// The sum, or the largest, of each of this thread's four rows, across the whole tile.
vec4 reduce_rows(mat4 block, bool largest) {
    mat4 columns = transpose(block);
    barrier();
    row_parts[gl_LocalInvocationIndex] =
        largest ? max(max(columns[0], columns[1]), max(columns[2], columns[3])) : columns * vec4(1.0);
    barrier();
    uint first = own_block().x * 8;
    vec4 result = row_parts[first];
    [[unroll]] for (uint i = 1; i < 8; ++i) result = largest ? max(result, row_parts[first + i]) : result + row_parts[first + i];
    return result;
}

mat4 scale_rows(mat4 block, vec4 factors) {
    return mat4(block[0] * factors.x, block[1] * factors.y, block[2] * factors.z, block[3] * factors.w);
}

// Thirty-two rows of one head of one sequence.
struct Strip {
    uint position;  // Of its first row, within the sequence.
    uint sequence_start;
    uint sequence_length;
    uint head;
};

uvec2 corner_of(Strip strip, uint chunk) {
    return uvec2(strip.sequence_start + strip.position, strip.head * head_size + chunk * TILE) + 4 * own_block();
}
uvec2 end_of(Strip strip) { return uvec2(strip.sequence_start + strip.sequence_length, (strip.head + 1) * head_size); }
#define BLOCK(name, strip, chunk) block_##name(corner_of(strip, chunk), end_of(strip))
#define STORE_BLOCK(name, strip, chunk, block) store_block_##name(corner_of(strip, chunk), end_of(strip), block)
#define FOR_CHUNKS(chunk) [[unroll]] for (uint chunk = 0; chunk < CHUNKS; ++chunk)

// One number for each of this thread's four rows, in a [rows, heads] tensor.
#define ROW(strip, i) (corner_of(strip, 0).x + i < end_of(strip).x ? corner_of(strip, 0).x + i : ~0u), strip.head
#define PER_ROW(name, strip) \
    vec4(element_##name(ROW(strip, 0)), element_##name(ROW(strip, 1)), element_##name(ROW(strip, 2)), element_##name(ROW(strip, 3)))
#define STORE_PER_ROW(name, strip, values) \
    if (own_block().y < 4) store_element_##name(ROW(strip, own_block().y), (values)[own_block().y])

Strip own_strip(uint heads) {
    uint strips = divide_up(query_count, TILE);
    uint index = group_index();
    return Strip(index % strips * TILE, index / strips / heads * query_count, query_count, index / strips % heads);
}

uint heads_in_a_group() { return columns_q() / columns_k(); }
float score_scale() { return inversesqrt(float(head_size)); }

// scale * q * k^T, with LOWEST where a key comes after its query. It selects, so that no NaN comes through the mask.
mat4 masked_scores(Strip queries, Strip keys, uint past) {
    mat4 scores = mat4(0.0);
    for (uint chunk = 0; chunk < CHUNKS; ++chunk) {
        scores += tile_product(BLOCK(q, queries, chunk), false, BLOCK(k, keys, chunk), true);
    }
    uvec2 at = uvec2(past + queries.position, keys.position) + 4 * own_block();
    [[unroll]] for (uint i = 0; i < 4; ++i) {
        scores[i] = mix(vec4(LOWEST), scores[i] * score_scale(), before(at.y, at.x + i + 1));
    }
    return scores;
}

// exp(scores - offsets), with one offset a row.
mat4 exponentials(mat4 scores, vec4 offsets) {
    [[unroll]] for (uint i = 0; i < 4; ++i) scores[i] = exp(max(scores[i] - offsets[i], -100.0));
    return scores;
}
