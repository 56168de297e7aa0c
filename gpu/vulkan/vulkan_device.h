// The Vulkan devices. The loader is opened at run time, so a machine without one simply has none.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "gpu/device.h"

namespace parrotlet::gpu {

struct VulkanOptions {
    bool allow_f16 = true;
    /// If set, the validation layers run, with synchronisation checks, and each complaint comes here.
    std::function<void(std::string_view)> on_validation_message;
};

std::vector<DeviceInfo> list_vulkan_devices();

/// `index` is a position in that list.
std::unique_ptr<Device> open_vulkan(size_t index, const VulkanOptions& options = {});

}  // namespace parrotlet::gpu
