// Turns each op into runs of shaders. Nothing here calls Vulkan.
#pragma once

#include <algorithm>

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

/// How many threads share a sum down a column.
inline size_t parts_for_rows(size_t rows) {
    return std::clamp<size_t>(rows / 16, 1, 512);
}

/// Of all members of the batch. Where experts divide the result, it is the most that they can need.
inline size_t tiles_down(const Matmul& op, size_t height) {
    return op.divides_result() ? divide_up(op.out.rows, height) + op.batch - 1
                               : op.batch * divide_up(op.out.rows / op.batch, height);
}

// The ops that multiply matrices are in product_lowering.cpp.
void lower_product(const Matmul& op, const Target& target, DispatchList& list);
void lower_product(const Attention& op, const Target& target, DispatchList& list);
void lower_product(const AttentionGradient& op, const Target& target, DispatchList& list);

// It first offers them to decoding_lowering.cpp, whose kernels take only some. These say whether they did.
bool lower_for_decoding(const Matmul& op, const Target& target, DispatchList& list);
bool lower_for_decoding(const Attention& op, const Target& target, DispatchList& list);

}  // namespace parrotlet::gpu::vulkan
