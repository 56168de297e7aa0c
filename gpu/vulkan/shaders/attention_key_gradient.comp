// d_k = d_scores^T * q and d_v = weights^T * d_y. A group has 32 keys of one head, and walks the queries that see
// them 32 at a time, through every query head that shares them.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "attention_gradient.glsl"

INPUT(5, expectations)
OUTPUT(6, d_k)
OUTPUT(7, d_v)

void main() {
    Strip keys = own_strip(columns_k() / head_size);
    mat4 key_sums[CHUNKS];
    mat4 value_sums[CHUNKS];
    FOR_CHUNKS(chunk) key_sums[chunk] = value_sums[chunk] = mat4(0.0);

    for (uint member = 0; member < heads_in_a_group(); ++member) {
        Strip queries = Strip(keys.position, keys.sequence_start, query_count, keys.head * heads_in_a_group() + member);
        for (; queries.position < query_count; queries.position += TILE) {
            mat4 weights = weights_of(queries, keys);
            mat4 d_scores = score_gradients(queries, keys, weights, PER_ROW(expectations, queries));
            FOR_CHUNKS(chunk) {
                key_sums[chunk] += tile_product(d_scores, true, BLOCK(q, queries, chunk), false);
                value_sums[chunk] += tile_product(weights, true, BLOCK(d_y, queries, chunk), false);
            }
        }
    }
    FOR_CHUNKS(chunk) {
        STORE_BLOCK(d_k, keys, chunk, key_sums[chunk]);
        STORE_BLOCK(d_v, keys, chunk, value_sums[chunk]);
    }
}
