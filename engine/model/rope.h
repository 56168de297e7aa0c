// The angles of rotary positions, with the ways in which models stretch them over a longer context.
#pragma once

#include "engine/model/config.h"

namespace parrotlet {

/// By how much the scaling slows each pair of a head.
std::vector<double> rope_divisors(const ModelConfig& config);

/// The cosines and sines that gpu::Rope takes, times `size`, for `count` positions from `first`.
std::vector<float> rope_angles(const ModelConfig& config, size_t first, size_t count, double size);

}  // namespace parrotlet
