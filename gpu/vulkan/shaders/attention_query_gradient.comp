// d_q = scale * d_scores * k, where d_scores = weights * (d_y * v^T - dot(d_y, y)), and the weights are worked out
// again. A group owns queries, and walks their keys. It leaves each dot(d_y, y) for the keys' gradient.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
const uint PRODUCTS = 2;
#include "attention.glsl"

INPUT(4, log_sums)
STAGED_INPUT(5, d_y)
INPUT(6, y)
OUTPUT(7, d_q)
OUTPUT(8, expectations)

void main() {
    Strip queries = own_strip(columns_q() / head_size, true);
    Strip keys = keys_of(queries, 0);

    uvec4 first_seen;
    vec4 log_sum;
    vec4 expected = vec4(0.0);
    FOR(i, OWN_QUADS) {
        uint row = row_of(queries, own_row(i));
        first_seen[i] = first_key(queries, own_row(i), 0);
        log_sum[i] = element_log_sums(row, queries.head) * LOG2_E;
        FOR(j, CHUNKS * MIXED) {
            uint column = corner_of(queries, 0).y + own_column(j);
            expected[i] += dot(load_d_y(row, column, end_of(queries).y), load_y(row, column, end_of(queries).y));
        }
    }
    reduce_rows(expected, false);
    if (own_chunk() == 0 && own_column(0) == 0) {
        FOR(i, OWN_QUADS) store_element_expectations(row_of(queries, own_row(i)), queries.head, expected[i]);
    }

    Sums mixed[MIXED];
    FOR(j, MIXED) mixed[j] = Sums(0.0);
    if (CHUNKS == 1) {
        STAGE_OWNED(0, queries, q, 0)
        STAGE_OWNED(1, queries, d_y, 0)
    }
    for (; keys.position < keys.sequence_length; keys.position += STEP) {
        Sums scores[SCORES];
        Sums d_weights[SCORES];
        FOR(j, SCORES) scores[j] = d_weights[j] = Sums(0.0);
        for (uint turn = 0; turn < CHUNKS; ++turn) {
            STAGE_MET(keys, k, chunk_at(turn), v, chunk_at(turn))
            if (CHUNKS > 1) {
                STAGE_OWNED(0, queries, q, chunk_at(turn))
                STAGE_OWNED(1, queries, d_y, chunk_at(turn))
            }
            barrier();
            ADD_PRODUCT(scores, SCORES, OWNED(0), MET(0), false)
            ADD_PRODUCT(d_weights, SCORES, OWNED(1), MET(1), false)
        }

        Quads d_scores[SCORES];
        FOR(j, SCORES) {
            Quads score = quads_of(scores[j]);
            Quads d_weight = quads_of(d_weights[j]);
            FOR(i, OWN_QUADS) {
                uvec4 last = uvec4(queries.position + own_row(i));
                bvec4 seen = within(keys.position + own_column(j) + LANES, uvec4(first_seen[i]), last);
                vec4 weight = exp2(score[i] * (score_scale() * LOG2_E) - log_sum[i]);
                d_scores[j][i] = mix(vec4(0.0), weight * (d_weight[i] - expected[i]), seen);
            }
        }
        MIX(mixed, d_scores, MET(0))
    }
    STORE_MIXED(d_q, queries, mixed, score_scale())
}
