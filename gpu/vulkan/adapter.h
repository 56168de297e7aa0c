// The physical devices that can run our shaders, and what each of them offers.
#pragma once

#include "gpu/vulkan/instance.h"
#include "gpu/vulkan/vulkan_device.h"

namespace parrotlet::gpu::vulkan {

struct Adapter {
    vk::raii::PhysicalDevice handle;
    Offer offer;
    std::uint32_t queue_family = 0;
    std::uint32_t heap = 0;  ///< The largest that is local to the device.
    std::uint32_t timestamp_bits = 0;
    bool reports_budget = false;
    bool sets_subgroup_size = false;

    /// Of the offer's memory, what the driver keeps for other programs at the moment.
    [[nodiscard]] size_t withheld_bytes() const;
    /// With the features that these kernels need, and no others.
    [[nodiscard]] vk::raii::Device open(Variant variant, bool integer_dot) const;
};

std::vector<Adapter> adapters_of(const Instance& instance);

}  // namespace parrotlet::gpu::vulkan
