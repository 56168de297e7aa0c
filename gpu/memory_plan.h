// The memory planner: gives each temporary an offset in one arena, shared by temporaries that never live at once.
#pragma once

#include <vector>

#include "gpu/device.h"
#include "gpu/program.h"

namespace parrotlet::gpu {

/// The coarsest alignment that Vulkan may ask of a binding, and a multiple of every vector's size.
constexpr size_t tensor_alignment = 256;

struct Lifetime {
    size_t bytes = 0;
    size_t first_step = 0;
    size_t last_step = 0;
};

struct MemoryPlan {
    std::vector<size_t> offsets;  ///< One for each lifetime.
    size_t bytes = 0;
};

/// No temporary lies across a multiple of `largest_buffer`, so the arena can be cut there into several buffers.
MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes,
                       size_t largest_buffer = std::numeric_limits<size_t>::max());

/// Allocates an arena for the temporaries of `program`, and points the operands of `steps` into it.
void place_temporaries(Device& device, const Program& program, const std::vector<Operands>& steps);

/// The same, with the program's own ops as the steps.
void place_temporaries(Device& device, Program& program);

}  // namespace parrotlet::gpu
