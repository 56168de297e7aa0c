// Cuts an op whose tensors are more than a shader can reach at once into ops on parts of them.
//
// Weights and the optimiser's flat tensors can be of any size. Activations stay small enough by the choice of the
// micro-batch, so the ops that have only those are not cut.
#pragma once

#include "gpu/ops.h"
#include "gpu/vulkan/kernels.h"

namespace parrotlet::gpu::vulkan {

/// To be run in this order.
std::vector<Op> pieces_of(const Op& op, const Limits& limits);

/// How many rows of a tensor one binding holds, but at least one.
size_t bindable_rows(const Tensor& tensor, const Limits& limits);

}  // namespace parrotlet::gpu::vulkan
