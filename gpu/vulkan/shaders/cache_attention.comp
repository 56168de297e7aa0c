// Attention of one token to a cache. A group takes one head, and every rows_y()-th chunk of the keys, for a row of y of
// its own; merge_attention.comp joins those. Each thread scores a key of a chunk. Then each team, with a quad of the head
// for each thread, mixes its share of the values under a running softmax.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

layout(push_constant) uniform Arguments {
    uint head_size;
    uint window;
};

INPUT(0, q)
INPUT(1, k)
INPUT(2, v)
INTEGERS(3, starts)
INTEGERS(4, past)
INPUT(5, sinks)
OUTPUT(6, y)
OUTPUT(7, log_sums)

shared vec4 query[TEAM];
shared float scores[GROUP_SIZE];
shared vec2 softmaxes[TEAMS];

void main() {
    uint heads = columns_q() / head_size;
    uint head = group_index() % heads;
    uint part = group_index() / heads;
    uint kv_column = head / (columns_q() / columns_k()) * head_size;
    uint kv_end = kv_column + head_size;
    uint own_column = head * head_size + 4 * team_lane();
    uint end = past(0) + 1;
    uint first_key = max(uint(starts(0)), window != 0 && end > window ? end - window : 0);
    if (team_in_group() == 0) query[team_lane()] = load_q(0, own_column, (head + 1) * head_size) * inversesqrt(head_size);

    float largest = LOWEST;
    float sum = 0.0;
    vec4 mixed = vec4(0.0);
    for (uint chunk = first_key + part * GROUP_SIZE; chunk < end; chunk += rows_y() * GROUP_SIZE) {
        barrier();
        uint key = chunk + gl_LocalInvocationIndex;
        if (key < end) {
            vec4 products = vec4(0.0);
            FOR(i, TEAM) products += query[i] * load_k(key, kv_column + 4 * i, kv_end);
            scores[gl_LocalInvocationIndex] = sum_of(products);
        }
        barrier();
        uint count = min(end - chunk, GROUP_SIZE);
        float raised = largest;
        for (uint i = team_in_group(); i < count; i += TEAMS) raised = max(raised, scores[i]);
        float fade = exp(largest - raised);
        largest = raised;
        sum *= fade;
        mixed *= fade;
        for (uint i = team_in_group(); i < count; i += TEAMS) {
            float weight = exp(scores[i] - largest);
            sum += weight;
            mixed += weight * load_v(chunk + i, kv_column + 4 * team_lane(), kv_end);
        }
    }

    if (team_lane() == 0) softmaxes[team_in_group()] = vec2(largest, sum);
    barrier();
    bool takes_sink = has_sinks && part == 0;
    float overall = takes_sink ? element_sinks(0, head) : LOWEST;
    for (uint team = 0; team < TEAMS; ++team) overall = max(overall, softmaxes[team].x);
    sum = takes_sink ? exp(element_sinks(0, head) - overall) : 0.0;
    for (uint team = 0; team < TEAMS; ++team) sum += softmaxes[team].y * exp(softmaxes[team].x - overall);
    sum = sum < 1.0 ? 1.0 : sum;  // It is less only in a part without keys.
    mixed = sum_over_teams(mixed * exp(largest - overall));
    if (team_in_group() == 0) store_y(part, own_column, (head + 1) * head_size, mixed / sum);
    if (gl_LocalInvocationIndex == 0) store_element_log_sums(part, head, overall + log(sum));
}
