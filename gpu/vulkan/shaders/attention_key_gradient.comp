// d_k = scale * d_scores^T * q and d_v = weights^T * d_y. A group owns keys, and walks the queries that see them,
// through every query head that shares them. Its scores have a row for each key.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
const uint PRODUCTS = 2;
#include "attention.glsl"

INPUT(4, log_sums)
STAGED_INPUT(5, d_y)
INPUT(6, expectations)
OUTPUT(7, d_k)
OUTPUT(8, d_v)

// For each query of the step: its log sum, its dot(d_y, y), and its first key, which a float holds exactly.
shared vec4 about_queries[STEP];

void describe(Strip queries) {
    for (uint query = gl_LocalInvocationIndex; query < STEP; query += GROUP_SIZE) {
        uint row = row_of(queries, query);
        float log_sum = element_log_sums(row, queries.head) * LOG2_E;
        about_queries[query] = vec4(log_sum, element_expectations(row, queries.head), first_key(queries, query, 0), 0);
    }
}

void main() {
    Strip keys = own_strip(columns_k() / head_size, false);
    Sums key_sums[MIXED];
    Sums value_sums[MIXED];
    FOR(j, MIXED) key_sums[j] = value_sums[j] = Sums(0.0);
    if (CHUNKS == 1) {
        STAGE_OWNED(0, keys, k, 0)
        STAGE_OWNED(1, keys, v, 0)
    }

    for (uint member = 0; member < heads_in_a_group(); ++member) {
        uint head = keys.head * heads_in_a_group() + member;
        Strip queries = Strip(keys.position / STEP * STEP, keys.sequence_start, query_count, head);
        for (; queries.position < query_count; queries.position += STEP) {
            if (first_key(queries, 0, 0) >= keys.position + ROWS) break;
            Sums scores[SCORES];
            Sums d_weights[SCORES];
            FOR(j, SCORES) scores[j] = d_weights[j] = Sums(0.0);
            for (uint turn = 0; turn < CHUNKS; ++turn) {
                STAGE_MET(queries, q, chunk_at(turn), d_y, chunk_at(turn))
                if (CHUNKS > 1) {
                    STAGE_OWNED(0, keys, k, chunk_at(turn))
                    STAGE_OWNED(1, keys, v, chunk_at(turn))
                }
                if (turn == 0) describe(queries);
                barrier();
                ADD_PRODUCT(scores, SCORES, OWNED(0), MET(0), false)
                ADD_PRODUCT(d_weights, SCORES, OWNED(1), MET(1), false)
            }

            Quads weights[SCORES];
            Quads d_scores[SCORES];
            FOR(j, SCORES) {
                Quads score = quads_of(scores[j]);
                Quads d_weight = quads_of(d_weights[j]);
                mat4 about;
                FOR(lane, 4) about[lane] = about_queries[own_column(j) + lane];
                about = transpose(about);
                FOR(i, OWN_QUADS) {
                    uvec4 key = uvec4(keys.position + own_row(i));
                    bvec4 seen = within(key, uvec4(about[2]), queries.position + own_column(j) + LANES);
                    weights[j][i] = mix(vec4(0.0), exp2(score[i] * (score_scale() * LOG2_E) - about[0]), seen);
                    d_scores[j][i] = weights[j][i] * (d_weight[i] - about[1]);
                }
            }
            MIX(value_sums, weights, MET(1))
            MIX(key_sums, d_scores, MET(0))
        }
    }
    STORE_MIXED(d_k, keys, key_sums, score_scale())
    STORE_MIXED(d_v, keys, value_sums, 1.0)
}
