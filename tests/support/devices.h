// The devices that tests run on, and a fixture that repeats a test on each.
#pragma once

#include <gtest/gtest.h>

#include "gpu/device.h"

namespace parrotlet::test {

enum class Target : std::uint8_t { cpu, cpu_bf16, vulkan_f32, vulkan_f16 };

std::string name_of(Target target);

/// One device for each target and process. Any complaint of the validation layers fails the running test.
/// The f32 Vulkan device is opened without f16, as one that lacks the feature would be.
gpu::Device& device_for(Target target);

class OnEachDevice : public testing::TestWithParam<Target> {
protected:
    static gpu::Device& device() { return device_for(GetParam()); }
    void SetUp() override {
        if (GetParam() == Target::cpu_bf16 && !device().info().bf16) GTEST_SKIP() << "this processor has no bf16";
    }

    static gpu::DataType precision() {
        if (GetParam() == Target::cpu_bf16) return gpu::DataType::bf16;
        return GetParam() == Target::vulkan_f16 ? gpu::DataType::f16 : gpu::DataType::f32;
    }
    /// The error to allow, as a share of the largest expected value.
    static double tolerance() {
        if (GetParam() == Target::cpu_bf16) return 2e-2;
        return GetParam() == Target::vulkan_f16 ? 4e-3 : 2e-5;
    }
};

#define RUN_ON_EACH_DEVICE(Suite)                                                                                    \
    INSTANTIATE_TEST_SUITE_P(On, Suite,                                                                              \
                             testing::Values(Target::cpu, Target::cpu_bf16, Target::vulkan_f32, Target::vulkan_f16), \
                             [](const auto& target) { return name_of(target.param); })

}  // namespace parrotlet::test
