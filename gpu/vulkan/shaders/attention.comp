// y = softmax(scale * q * k^T, over the keys that a query sees) * v, with a running softmax.
// A group owns queries, and walks their keys.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
const uint PRODUCTS = 1;
#include "attention.glsl"

INTEGERS(4, past)
INPUT(5, sinks)
OUTPUT(6, y)
OUTPUT(7, log_sums)

void main() {
    Strip queries = own_strip(columns_q() / head_size, true);
    uint past = past(0);
    Strip keys = keys_of(queries, past);

    // A value for the row of each of this thread's quads.
    uvec4 first_seen;
    FOR(i, OWN_QUADS) first_seen[i] = first_key(queries, own_row(i), past);
    float sink = has_sinks ? element_sinks(0, queries.head) * LOG2_E : LOWEST;
    vec4 largest = vec4(sink);
    vec4 sums = vec4(0.0);  // Of this thread's columns alone, until the end.
    Sums mixed[MIXED];
    FOR(j, MIXED) mixed[j] = Sums(0.0);

    if (CHUNKS == 1) STAGE_OWNED(0, queries, q, 0)
    for (; keys.position < keys.sequence_length; keys.position += STEP) {
        Sums scores[SCORES];
        FOR(j, SCORES) scores[j] = Sums(0.0);
        for (uint turn = 0; turn < CHUNKS; ++turn) {
            STAGE_MET(keys, k, chunk_at(turn), v, own_chunk())
            if (CHUNKS > 1) STAGE_OWNED(0, queries, q, chunk_at(turn))
            barrier();
            ADD_PRODUCT(scores, SCORES, OWNED(0), MET(0), false)
        }

        // The mask selects, so that no NaN comes through it.
        Quads weights[SCORES];
        vec4 raised = largest;
        FOR(j, SCORES) {
            weights[j] = quads_of(scores[j]);
            FOR(i, OWN_QUADS) {
                uvec4 last = uvec4(past + queries.position + own_row(i));
                bvec4 seen = within(keys.position + own_column(j) + LANES, uvec4(first_seen[i]), last);
                weights[j][i] = mix(vec4(LOWEST), weights[j][i] * (score_scale() * LOG2_E), seen);
                raised[i] = max(raised[i], max_of(weights[j][i]));
            }
        }
        reduce_rows(raised, true);

        // Until a query meets its first key, its weights are all one. That key then fades them to nothing.
        Quads fades;
        FOR(i, OWN_QUADS) {
            fades[i] = vec4(exp2(largest[i] - raised[i]));
            largest[i] = raised[i];
            sums[i] *= fades[i].x;
            FOR(j, SCORES) {
                weights[j][i] = exp2(weights[j][i] - largest[i]);
                sums[i] += sum_of(weights[j][i]);
            }
        }
        Sums fade = sums_of(fades);
        FOR(j, MIXED) mixed[j] = multiply_elements(mixed[j], fade);
        MIX(mixed, weights, MET(1))
    }

    reduce_rows(sums, false);
    if (has_sinks) sums += exp2(sink - largest);
    STORE_MIXED(y, queries, mixed, 1.0 / sums[i])
    if (own_chunk() != 0 || own_column(0) != 0) return;
    vec4 log_sum = largest / LOG2_E + log(sums);
    FOR(i, OWN_QUADS) store_element_log_sums(row_of(queries, own_row(i)), queries.head, log_sum[i]);
}
