#include "gpu/cpu/kernels.h"

// Highway includes this file again for each instruction set, and with it the headers that end in -inl.h.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gpu/cpu/attention-inl.h"
#include "gpu/cpu/elementwise-inl.h"
#include "gpu/cpu/loss-inl.h"
#include "gpu/cpu/matmul-inl.h"
#include "gpu/cpu/norm-inl.h"
#include "gpu/cpu/optimizer-inl.h"

namespace parrotlet::gpu::cpu::HWY_NAMESPACE {
namespace {

void run_any(const Op& op, ThreadPool& pool) {
    std::visit([&](const auto& kind) { run(kind, pool); }, op);
}

const char* target_name() {
    return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET);
}

}  // namespace
}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace parrotlet::gpu::cpu {

HWY_EXPORT(run_any);
HWY_EXPORT(target_name);

void run_op(const Op& op, ThreadPool& pool) {
    HWY_DYNAMIC_DISPATCH(run_any)(op, pool);
}

std::string_view instruction_set() {
    return HWY_DYNAMIC_DISPATCH(target_name)();
}

}  // namespace parrotlet::gpu::cpu
#endif
