// What the three attention shaders share. A group owns ROWS rows of one head, a strip for each crew, and walks the rows
// that they meet STEP at a time, so that no score is stored. Scores are in base two.
//
// A head wider than CHUNK is staged a chunk at a time, and has a group for each chunk of the result.
// The including shader declares PRODUCTS: one for the scores alone, and two with the gradient of the weights.
#include "crew.glsl"

layout(constant_id = 9) const uint CHUNK = 64;
layout(constant_id = 10) const uint CHUNKS = 1;
layout(push_constant) uniform Arguments {
    uint head_size;
    uint query_count;  // In a sequence.
    uint window;
    uint sequences;
};

const uint ROWS = GROUP_SIZE / CREW * FRAGMENT_ROWS;
const uint STEP = 32;
const uint SCORES = STEP / FRAGMENT_COLUMNS;  // Fragments across a step,
const uint MIXED = CHUNK / FRAGMENT_COLUMNS;  // and across a chunk.

const uint STAGED_QUADS = (PRODUCTS * ROWS + 2 * STEP) * PITCH(CHUNK) + ROWS * PITCH(STEP);
#include "fragments.glsl"
#define OWNED(n) Block(n * ROWS * PITCH(CHUNK), ROWS, CHUNK)
#define MET(n) Block((PRODUCTS * ROWS + n * STEP) * PITCH(CHUNK), STEP, CHUNK)
#define WEIGHTS Block((PRODUCTS * ROWS + 2 * STEP) * PITCH(CHUNK), ROWS, STEP)

STAGED_INPUT(0, q)
STAGED_INPUT(1, k)
STAGED_INPUT(2, v)
INTEGERS(3, starts)

// Some rows of one head of one sequence.
struct Strip {
    uint position;  // Of its first row, within the sequence.
    uint sequence_start;
    uint sequence_length;
    uint head;
};

uvec2 corner_of(Strip strip, uint chunk) {
    return uvec2(strip.sequence_start + strip.position, strip.head * head_size + chunk * CHUNK);
}
uvec2 end_of(Strip strip) { return uvec2(strip.sequence_start + strip.sequence_length, (strip.head + 1) * head_size); }

// Stages the two blocks of a step. All the loads are under way while the group waits to be done with the old ones.
#define STAGE_MET(strip, first, first_chunk, second, second_chunk) {                               \
        Run runs[2][TURNS(STEP, CHUNK)];                                                           \
        FOR(i, TURNS(STEP, CHUNK)) {                                                               \
            runs[0][i] = fetch_##first(MET(0), i, corner_of(strip, first_chunk), end_of(strip));   \
            runs[1][i] = fetch_##second(MET(1), i, corner_of(strip, second_chunk), end_of(strip)); \
        }                                                                                          \
        barrier();                                                                                 \
        FOR(i, TURNS(STEP, CHUNK)) {                                                               \
            stage_run(MET(0), i, runs[0][i], packed_##first);                                      \
            stage_run(MET(1), i, runs[1][i], packed_##second);                                     \
        }                                                                                          \
    }

// Stages one of the group's own blocks.
#define STAGE_OWNED(n, strip, name, chunk)                                                                        \
    for (uint i = 0; i < TURNS(ROWS, CHUNK); ++i) {                                                               \
        stage_run(OWNED(n), i, fetch_##name(OWNED(n), i, corner_of(strip, chunk), end_of(strip)), packed_##name); \
    }

// The tensor's row for a row of the strip, or none past the end of the sequence.
uint row_of(Strip strip, uint row) {
    return none_unless(strip.position + row < strip.sequence_length, strip.sequence_start + strip.position + row);
}

// The strips with the most work go first, so that the dispatch does not end on them.
Strip own_strip(uint heads, bool last_is_longest) {
    uint index = group_index() / CHUNKS;
    uint strip = index / heads / sequences;
    if (last_is_longest) strip = divide_up(query_count, ROWS) - 1 - strip;
    return Strip(strip * ROWS, index / heads % sequences * query_count, query_count, index % heads);
}
uint own_chunk() { return group_index() % CHUNKS; }
// The group's own chunk comes last, so that it is the one left in shared memory.
uint chunk_at(uint turn) { return (own_chunk() + 1 + turn) % CHUNKS; }

// Where this thread's quad of a crew's fragment lies among the group's rows.
uint own_row(uint quad) { return crew_index() * FRAGMENT_ROWS + quad_place(quad).x; }
uint own_column(uint fragment) { return fragment * FRAGMENT_COLUMNS + quad_place(0).y; }

const float LOG2_E = 1.4426950409;
uint heads_in_a_group() { return columns_q() / columns_k(); }
float score_scale() { return inversesqrt(float(head_size)); }

// The first key that a row of queries sees. It never falls from one row to the next.
uint first_key(Strip queries, uint row, uint past) {
    uint position = min(queries.position + row, query_count - 1);
    uint seen = past + position + 1;
    return max(window != 0 && seen > window ? seen - window : 0, uint(starts(queries.sequence_start + position)));
}

// The first step of the keys that a group's queries see. The sequence is taken to end with the last of those.
Strip keys_of(Strip queries, uint past) {
    return Strip(first_key(queries, 0, past) / STEP * STEP, queries.sequence_start,
                 past + min(queries.position + ROWS, query_count), queries.head / heads_in_a_group());
}

bvec4 within(uvec4 keys, uvec4 first, uvec4 last) { return equal(clamp(keys, first, last), keys); }
const uvec4 LANES = uvec4(0, 1, 2, 3);

// sums += the crew's strip of `left` times `right`, over the depth of `left`.
#define ADD_PRODUCT(sums, fragments, left, right, right_depth_is_down)                     \
    FOR_DEPTH(d, left.columns) {                                                           \
        Left strip = load_left(left, false, crew_index() * FRAGMENT_ROWS, d);              \
        FOR(j, fragments) {                                                                \
            Right other = load_right(right, right_depth_is_down, j * FRAGMENT_COLUMNS, d); \
            sums[j] = multiply_add(strip, other, sums[j]);                                 \
        }                                                                                  \
    }

// sums += weights * met, where `weights` is the thread's quads of each fragment of a step.
#define MIX(sums, weights, met)                                                                                      \
    crew_barrier();                                                                                                  \
    FOR(j, SCORES) FOR(i, OWN_QUADS) staged[staged_index(WEIGHTS, own_row(i), own_column(j))] = pack(weights[j][i]); \
    crew_barrier();                                                                                                  \
    ADD_PRODUCT(sums, MIXED, WEIGHTS, met, true)

// `factor` may depend on the quad `i`.
#define STORE_MIXED(name, strip, sums, factor)                                                                   \
    FOR(j, MIXED) {                                                                                              \
        Quads quads = quads_of(sums[j]);                                                                         \
        uint column = corner_of(strip, own_chunk()).y + own_column(j);                                           \
        FOR(i, OWN_QUADS) store_##name(row_of(strip, own_row(i)), column, end_of(strip).y, quads[i] * (factor)); \
    }

// Replaces a value for each of this thread's rows by the sum, or the largest, across the threads that share the row.
shared float row_parts[GROUP_SIZE * OWN_QUADS];
void reduce_rows(inout vec4 values, bool largest) {
    uint self = crew_index() * CREW + crew_lane();
    crew_barrier();
    FOR(i, OWN_QUADS) row_parts[i * GROUP_SIZE + self] = values[i];
    crew_barrier();
    FOR(i, OWN_QUADS) {
        uint first = i * GROUP_SIZE + self - self % ROW_LANES;
        values[i] = row_parts[first];
        FOR(lane, ROW_LANES - 1) {
            float other = row_parts[first + 1 + lane];
            values[i] = largest ? max(values[i], other) : values[i] + other;
        }
    }
}
