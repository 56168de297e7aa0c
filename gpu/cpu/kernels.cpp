#include "gpu/cpu/kernels.h"

// Highway includes this file again for each instruction set, and with it the headers that end in -inl.h.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gpu/cpu/attention-inl.h"
#include "gpu/cpu/elementwise-inl.h"
#include "gpu/cpu/experts-inl.h"
#include "gpu/cpu/loss-inl.h"
#include "gpu/cpu/matmul-inl.h"
#include "gpu/cpu/norm-inl.h"
#include "gpu/cpu/optimizer-inl.h"

namespace parrotlet::gpu::cpu::HWY_NAMESPACE {
namespace {

void run_any(const Op& op, ThreadPool& pool, bool bf16) {
    std::visit(
        [&](const auto& kind) {
            if constexpr (requires { run(kind, pool); }) {
                run(kind, pool);
            } else if (bf16) {  // NOLINT(bugprone-branch-clone): they are the same only where there is no bf16
                run(kind, pool, Bf16Words());
            } else {
                run(kind, pool, F32Words());
            }
        },
        op);
}

bool target_has_bf16() {
#if HWY_TARGET == HWY_AVX3
    return __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

bool target_converts_f16() {
    return has_f16_instructions;
}

const char* target_name() {
    return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET);
}

}  // namespace
}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace parrotlet::gpu::cpu {

HWY_EXPORT(run_any);
HWY_EXPORT(round_any);
HWY_EXPORT(softmax_any);
HWY_EXPORT(target_name);
HWY_EXPORT(target_converts_f16);
HWY_EXPORT(target_has_bf16);

void run_op(const Op& op, ThreadPool& pool, bool bf16) {
    HWY_DYNAMIC_DISPATCH(run_any)(op, pool, bf16);
}

void round_to_f16(std::span<const float> values, std::uint16_t* bits) {
    HWY_DYNAMIC_DISPATCH(round_any)(values, bits);
}

void softmax(std::span<const float> logits, float* out) {
    HWY_DYNAMIC_DISPATCH(softmax_any)(logits, out);
}

bool has_bf16() {
    return HWY_DYNAMIC_DISPATCH(target_has_bf16)();
}

bool converts_f16() {
    return HWY_DYNAMIC_DISPATCH(target_converts_f16)();
}

void limit_instruction_set(std::string_view name) {
    // Better targets have lower bits.
    if (name == "AVX2") hwy::DisableTargets(HWY_AVX2 - 1);
    if (name == "SSE4") hwy::DisableTargets(HWY_SSE4 - 1);
    if (name == "SCALAR") hwy::DisableTargets(HWY_EMU128 - 1);
}

std::string_view instruction_set() {
    return HWY_DYNAMIC_DISPATCH(target_name)();
}

}  // namespace parrotlet::gpu::cpu
#endif
