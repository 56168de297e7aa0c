// Apart from the other kernels, so that the two compile side by side.
#include "gpu/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/cpu/quantised_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gpu/cpu/quantised-inl.h"

namespace parrotlet::gpu::cpu::HWY_NAMESPACE {
namespace {

bool target_has_vnni() {
#if HWY_TARGET == HWY_AVX3
    return __builtin_cpu_supports("avx512vnni");
#else
    return false;
#endif
}

void multiply_any(const Matmul& op, ThreadPool& pool) {
    const auto* kernels = &quantised_kernels<PlainDot>;
#if HWY_TARGET == HWY_AVX3
    if (target_has_vnni()) kernels = &quantised_kernels<VnniDot>;
#endif
    multiply_with(kernels->at(index_of_format(op.b.type)), op, pool);
}

void dequantise_any(const Tensor& weights, size_t first, size_t columns, float* out, size_t stride) {
    static constexpr auto by_format = []<size_t... index>(std::index_sequence<index...>) {
        return std::array{&dequantise_groups<block_formats[index]>...};
    }(std::make_index_sequence<block_formats.size()>());
    by_format.at(index_of_format(weights.type))(weights, first, columns, {.data = out, .stride = stride});
}

}  // namespace
}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace parrotlet::gpu::cpu {

HWY_EXPORT(multiply_any);
HWY_EXPORT(dequantise_any);
HWY_EXPORT(target_has_vnni);

void multiply_quantised(const Matmul& op, ThreadPool& pool) {
    HWY_DYNAMIC_DISPATCH(multiply_any)(op, pool);
}

void dequantise_transposed(const Tensor& weights, size_t first, size_t columns, float* out, size_t stride) {
    HWY_DYNAMIC_DISPATCH(dequantise_any)(weights, first, columns, out, stride);
}

bool has_vnni() {
    return HWY_DYNAMIC_DISPATCH(target_has_vnni)();
}

}  // namespace parrotlet::gpu::cpu
#endif
