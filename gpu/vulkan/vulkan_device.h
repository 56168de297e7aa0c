// The Vulkan devices. The loader is opened at run time, so a machine without one simply has none.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "gpu/vulkan/tuning.h"

namespace parrotlet::gpu {

struct VulkanOptions {
    /// Where each driver's tuning and pipelines are kept. Without it, nothing is.
    std::filesystem::path cache_folder;
    /// In place of the fastest that compute rightly. Nothing beyond them is tried.
    std::optional<vulkan::Features> features;
    /// Called before a device is tuned, which takes some seconds.
    std::function<void(const DeviceInfo&)> on_tuning;
    /// Called often while it is. It may throw to cancel that.
    std::function<void()> between_tests;

    // The rest is for tests.
    std::optional<vulkan::Kernels> kernels;  ///< These, unchecked, in place of any tuning.
    std::optional<vulkan::Limits> limits;    ///< Lower than the device's own.
    /// If set, the validation layers run, with synchronisation checks, and each complaint comes here.
    std::function<void(std::string_view)> on_validation_message;
};

/// Where a tuning is cached, a device's info lacks the features that failed it, and says why.
std::vector<vulkan::Offer> list_vulkan_devices(const std::filesystem::path& cache_folder = {});

/// `index` is a position in that list. A device is tuned when it is first opened. Throws if no kernels work on it.
std::unique_ptr<Device> open_vulkan(size_t index, const VulkanOptions& options = {});

enum class Fault : std::uint8_t { none, lost, exhausted };
/// What a failure says of the device that it came from. One that is lost has to be opened again.
Fault fault_behind(const std::exception& error);

/// Tunes a device afresh, whatever is cached.
vulkan::Tuning tune_vulkan(size_t index, const VulkanOptions& options);

}  // namespace parrotlet::gpu
