// Turns each op into runs of shaders. Nothing here calls Vulkan.
#pragma once

#include "gpu/device.h"
#include "gpu/vulkan/dispatch.h"
#include "gpu/vulkan/kernels.h"

namespace parrotlet::gpu::vulkan {

/// What the dispatches are shaped for.
struct Target {
    Kernels kernels;
    Limits limits;
    DeviceKind kind = DeviceKind::discrete_gpu;
};

/// Working space becomes further temporaries of the program.
std::vector<Dispatch> dispatches_for(Program& program, const Target& target);

/// Roughly how many groups keep every core busy. It is not measured, because it decides the order of some sums.
inline size_t groups_to_fill(const Target& target) {
    return target.kind == DeviceKind::discrete_gpu ? 256 : 64;
}

// The ops that multiply matrices are in product_lowering.cpp.
void lower_product(const Matmul& op, const Target& target, DispatchList& list);
void lower_product(const Attention& op, const Target& target, DispatchList& list);
void lower_product(const AttentionGradient& op, const Target& target, DispatchList& list);

// It first offers them to decoding_lowering.cpp, whose kernels take only some. These say whether they did.
bool lower_for_decoding(const Matmul& op, const Target& target, DispatchList& list);
bool lower_for_decoding(const Attention& op, const Target& target, DispatchList& list);

}  // namespace parrotlet::gpu::vulkan
