// The connection to the Vulkan loader.
#pragma once

#include <functional>
#include <string_view>
#include <vulkan/vulkan_raii.hpp>

namespace parrotlet::gpu::vulkan {

class Instance {
public:
    using Listener = std::function<void(std::string_view)>;

    /// Throws if there is no loader or no driver. With a listener, the validation layers run and complain to it.
    explicit Instance(Listener on_validation_message = {});
    Instance(const Instance&) = delete;
    Instance& operator=(const Instance&) = delete;

    [[nodiscard]] std::vector<vk::raii::PhysicalDevice> devices() const { return instance_.enumeratePhysicalDevices(); }

private:
    Listener listener_;
    vk::raii::Context loader_;
    vk::raii::Instance instance_{nullptr};
    vk::raii::DebugUtilsMessengerEXT messenger_{nullptr};
};

}  // namespace parrotlet::gpu::vulkan
