// A crew is the threads that hold one fragment of a product between them. With cooperative matrices it is a subgroup,
// and the fragment has a shape that the driver reports. Without, each of its threads has 4 x 4 of the fragment.

layout(constant_id = 5) const uint CREW = 16;
layout(constant_id = 6) const uint FRAGMENT_ROWS = 16;
layout(constant_id = 7) const uint FRAGMENT_COLUMNS = 16;
layout(constant_id = 8) const uint FRAGMENT_DEPTH = 4;

const uint ROW_LANES = FRAGMENT_COLUMNS / 4;              // Neighbours that share a row of a fragment.
const uint OWN_QUADS = FRAGMENT_ROWS * ROW_LANES / CREW;  // Of a fragment, for each thread.

// Its body is long already, so whether to unroll it is left to the driver.
#define FOR_DEPTH(d, depth) for (uint d = 0; d < (depth); d += FRAGMENT_DEPTH)

// PITCH is the quads from one staged row to the next. The spare ones spread a column over the banks, and cooperative
// matrices need each row to start at a multiple of sixteen bytes.
#ifdef COOPERATIVE
#define PITCH(columns) ((columns) / 4 + 2)
uint crew_index() { return gl_SubgroupID; }
uint crew_lane() { return gl_SubgroupInvocationID; }
void crew_barrier() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}
#else
#define PITCH(columns) ((columns) / 4 + 1)
uint crew_index() { return gl_LocalInvocationIndex / CREW; }
uint crew_lane() { return gl_LocalInvocationIndex % CREW; }
void crew_barrier() { barrier(); }
#endif
