// Divides dispatches among submissions that are each short enough to keep a desktop smooth. Nothing here calls Vulkan.
#pragma once

#include "gpu/vulkan/lowering.h"

namespace parrotlet::gpu::vulkan {

struct Submission {
    size_t first = 0;
    size_t end = 0;
    double seconds = 0;  ///< As the target's measured speeds suggest.
};

/// Also cuts any dispatch that is too long for one submission, or has more groups than the device takes at once.
std::vector<Submission> plan_submissions(std::vector<Dispatch>& dispatches, const Target& target, double most_seconds);

}  // namespace parrotlet::gpu::vulkan
