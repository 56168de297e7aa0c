// The devices that tests run on, and a fixture that repeats a test on each.
#pragma once

#include <gtest/gtest.h>

#include "gpu/vulkan/vulkan_device.h"

namespace parrotlet::test {

/// The last three are in f16. The first has integer dot products, the next small limits, the last cooperative matrices.
enum class Target : std::uint8_t { cpu, cpu_bf16, vulkan_f32, vulkan_f16, vulkan_small, vulkan_cooperative };

std::string name_of(Target target);

/// Any complaint of the validation layers fails the running test.
gpu::VulkanOptions validated();

/// Why this machine cannot run a target, or nothing if it can.
std::string obstacle_to(Target target);

/// One device for each target and process. The f32 Vulkan device is opened without f16, as one that lacks it would be.
gpu::Device& device_for(Target target);

class OnEachDevice : public testing::TestWithParam<Target> {
protected:
    static gpu::Device& device() { return device_for(GetParam()); }
    void SetUp() override {
        if (const std::string obstacle = obstacle_to(GetParam()); !obstacle.empty())
            GTEST_SKIP() << "this machine has no " << obstacle;
    }

    static gpu::DataType precision() {
        if (GetParam() == Target::cpu_bf16) return gpu::DataType::bf16;
        return GetParam() >= Target::vulkan_f16 ? gpu::DataType::f16 : gpu::DataType::f32;
    }
    static gpu::DataType smallest_floats() {
        return device().info().holds_f16 ? gpu::DataType::f16 : gpu::DataType::f32;
    }
    /// The error to allow, as a share of the largest expected value.
    static double tolerance() {
        if (GetParam() == Target::cpu_bf16) return 2e-2;
        return precision() == gpu::DataType::f16 ? 4e-3 : 2e-5;
    }
};

#define RUN_ON_EACH_DEVICE(Suite)                                                                                   \
    INSTANTIATE_TEST_SUITE_P(On, Suite,                                                                             \
                             testing::Values(Target::cpu, Target::cpu_bf16, Target::vulkan_f32, Target::vulkan_f16, \
                                             Target::vulkan_small, Target::vulkan_cooperative),                     \
                             [](const auto& target) { return name_of(target.param); })

}  // namespace parrotlet::test
