// The connection to the Vulkan loader, and the physical devices that can run our shaders.
#pragma once

#include <vulkan/vulkan_raii.hpp>

#include "gpu/vulkan/vulkan_device.h"

namespace parrotlet::gpu::vulkan {

struct Adapter {
    vk::raii::PhysicalDevice handle;
    std::uint32_t queue_family;
    DeviceInfo info;
};

class Instance {
public:
    /// Throws if there is no loader or no driver.
    explicit Instance(VulkanOptions options);
    Instance(const Instance&) = delete;
    Instance& operator=(const Instance&) = delete;

    [[nodiscard]] std::vector<Adapter> adapters() const;

private:
    VulkanOptions options_;
    vk::raii::Context loader_;
    vk::raii::Instance instance_{nullptr};
    vk::raii::DebugUtilsMessengerEXT messenger_{nullptr};
};

}  // namespace parrotlet::gpu::vulkan
