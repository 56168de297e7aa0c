// y = softmax(scale * q * k^T, causal) * v, with a running softmax, so that no score is stored.
// A group has 32 queries of one head, and walks their keys 32 at a time.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "attention.glsl"

INTEGERS(3, past)
OUTPUT(4, y)
OUTPUT(5, log_sums)

void main() {
    Strip queries = own_strip(columns_q() / head_size);
    Strip keys = Strip(0, queries.sequence_start, past(0) + query_count, queries.head / heads_in_a_group());
    uint visible = min(keys.sequence_length, past(0) + queries.position + TILE);

    vec4 largest = vec4(LOWEST);
    vec4 sums = vec4(0.0);
    mat4 mixed[CHUNKS];
    FOR_CHUNKS(chunk) mixed[chunk] = mat4(0.0);
    for (; keys.position < visible; keys.position += TILE) {
        mat4 scores = masked_scores(queries, keys, past(0));
        vec4 new_largest = max(largest, reduce_rows(scores, true));
        vec4 fade = exp(max(largest - new_largest, -100.0));
        largest = new_largest;
        mat4 weights = exponentials(scores, largest);
        sums = sums * fade + reduce_rows(weights, false);
        FOR_CHUNKS(chunk) {
            mixed[chunk] = scale_rows(mixed[chunk], fade) + tile_product(weights, false, BLOCK(v, keys, chunk), false);
        }
    }
    FOR_CHUNKS(chunk) STORE_BLOCK(y, queries, chunk, scale_rows(mixed[chunk], 1.0 / sums));
    STORE_PER_ROW(log_sums, queries, largest + log(sums));
}
