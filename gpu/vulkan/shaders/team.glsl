// A team is TEAM neighbouring threads that share one item, such as a row. Its sums go through shared memory in a fixed
// order, so they do not depend on the subgroup's width.

layout(constant_id = 5) const uint TEAM = 128;  // A power of two.
const uint TEAMS = GROUP_SIZE / TEAM;

shared float team_values[GROUP_SIZE];
shared vec4 team_quads[GROUP_SIZE];

uint team_index() { return thread_index() / TEAM; }
uint team_in_group() { return gl_LocalInvocationIndex / TEAM; }
uint team_lane() { return gl_LocalInvocationIndex % TEAM; }

float combine(uint first, uint count, uint step, bool largest) {
    float result = team_values[first];
    [[unroll]] for (uint i = 1; i < count; ++i) {
        float other = team_values[first + i * step];
        result = largest ? max(result, other) : result + other;
    }
    return result;
}

// A large team takes two rounds, so that no thread reads more than sixteen values in one.
float team_reduce(float value, bool largest) {
    if (TEAM == 1) return value;
    const uint SQUAD = TEAM <= 16 ? TEAM : 8;
    uint self = gl_LocalInvocationIndex;
    barrier();
    team_values[self] = value;
    barrier();
    value = combine(self - self % SQUAD, SQUAD, 1, largest);
    if (SQUAD == TEAM) return value;
    barrier();
    team_values[self] = value;
    barrier();
    return combine(self - team_lane(), TEAM / SQUAD, SQUAD, largest);
}

float team_sum(float value) { return team_reduce(value, false); }
float team_max(float value) { return team_reduce(value, true); }

// The sum of what the same lane of each team has. Only the group's first team gets it.
vec4 sum_over_teams(vec4 value) {
    if (TEAMS == 1) return value;
    barrier();
    team_quads[gl_LocalInvocationIndex] = value;
    barrier();
    if (team_in_group() == 0) {
        for (uint team = 1; team < TEAMS; ++team) value += team_quads[team * TEAM + team_lane()];
    }
    return value;
}

// The sum of what a team's lanes have. Only its first lane gets it.
vec4 sum_over_lanes(vec4 value) {
    if (TEAM == 1) return value;
    team_quads[gl_LocalInvocationIndex] = value;
    barrier();
    if (team_lane() == 0) {
        for (uint lane = 1; lane < TEAM; ++lane) value += team_quads[gl_LocalInvocationIndex + lane];
    }
    return value;
}

// This thread's quads of the columns from `first` to `end`.
#define TEAM_COLUMNS(column, first, end) \
    for (uint column = (first) + 4 * team_lane(); column < (end); column += 4 * TEAM)

// The same for a kernel that keeps its QUADS quads in registers.
#define FOR_QUADS(i) FOR(i, QUADS)
uint quad_column(uint i) { return 4 * (i * TEAM + team_lane()); }
