// The entry to the CPU kernels, which are compiled for several instruction sets and chosen at run time.
#pragma once

#include <string_view>

#include "gpu/cpu/thread_pool.h"
#include "gpu/ops.h"

namespace parrotlet::gpu::cpu {

/// The same op and number of threads give the same bits, whichever thread takes which task.
/// With `bf16`, the operands of its products are rounded to that.
void run_op(const Op& op, ThreadPool& pool, bool bf16);

/// `run_op` hands this the plain layers with quantised weights.
void multiply_quantised(const Matmul& op, ThreadPool& pool);

/// out[c · stride + r] = weights[r, first + c], in whole groups and panels. The gradient of a layer's input needs it.
void dequantise_transposed(const Tensor& weights, size_t first, size_t columns, float* out, size_t stride);

/// Gives each number the bits of the nearest f16, many times faster than a cast that must run on any processor.
void round_to_f16(std::span<const float> values, std::uint16_t* bits);

/// out = softmax(logits), for the sampler, which is on the host whatever the device.
void softmax(std::span<const float> logits, float* out);

bool has_bf16();
bool has_vnni();
bool converts_f16();

/// Holds the kernels to "AVX2", "SSE4" or "SCALAR", so that one machine can test and time what others run.
void limit_instruction_set(std::string_view name);

/// The instruction set that the kernels use here, such as "AVX2".
std::string_view instruction_set();

}  // namespace parrotlet::gpu::cpu
