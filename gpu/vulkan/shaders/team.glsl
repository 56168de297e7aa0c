// A team is TEAM neighbouring threads that share one item, such as a row. Its sums go through shared memory in a fixed
// order, so they do not depend on the subgroup's width.

layout(constant_id = 3) const uint TEAM = 64;  // A power of two.

shared float team_values[GROUP_SIZE];

uint team_index() { return thread_index() / TEAM; }
uint team_lane() { return gl_LocalInvocationIndex % TEAM; }

float team_reduce(float value, bool largest) {
    uint self = gl_LocalInvocationIndex;
    barrier();
    team_values[self] = value;
    [[unroll]] for (uint distance = TEAM / 2; distance > 0; distance /= 2) {
        barrier();
        if (team_lane() < distance) {
            float other = team_values[self + distance];
            team_values[self] = largest ? max(team_values[self], other) : team_values[self] + other;
        }
    }
    barrier();
    return team_values[self - team_lane()];
}

float team_sum(vec4 values) { return team_reduce(values.x + values.y + values.z + values.w, false); }
float team_max(vec4 values) { return team_reduce(max(max(values.x, values.y), max(values.z, values.w)), true); }

// This thread's quads of the columns from `first` to `end`.
#define TEAM_COLUMNS(column, first, end) for (uint column = (first) + 4 * team_lane(); column < (end); column += 4 * TEAM)
