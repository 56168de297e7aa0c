// d_q = d_scores * k. A group has 32 queries of one head, and walks their keys 32 at a time.
// It also leaves each query's dot(d_y, y) for attention_key_gradient.comp.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "attention_gradient.glsl"

INPUT(5, y)
OUTPUT(6, d_q)
OUTPUT(7, expectations)

void main() {
    Strip queries = own_strip(columns_q() / head_size);
    Strip keys = Strip(0, queries.sequence_start, query_count, queries.head / heads_in_a_group());

    mat4 products = mat4(0.0);
    FOR_CHUNKS(chunk) products += matrixCompMult(BLOCK(d_y, queries, chunk), BLOCK(y, queries, chunk));
    vec4 expected = reduce_rows(products, false);
    STORE_PER_ROW(expectations, queries, expected);

    mat4 sums[CHUNKS];
    FOR_CHUNKS(chunk) sums[chunk] = mat4(0.0);
    for (; keys.position <= queries.position; keys.position += TILE) {
        mat4 d_scores = score_gradients(queries, keys, weights_of(queries, keys), expected);
        FOR_CHUNKS(chunk) sums[chunk] += tile_product(d_scores, false, BLOCK(k, keys, chunk), false);
    }
    FOR_CHUNKS(chunk) STORE_BLOCK(d_q, queries, chunk, sums[chunk]);
}
