// Chooses devices, and keeps them open between jobs.
#pragma once

#include <map>
#include <stop_token>

#include "engine/jobs/requests.h"
#include "gpu/vulkan/vulkan_device.h"

namespace parrotlet {

/// What a job spends its time on: products of so many tokens with square weights of this width.
struct Workload {
    size_t tokens = 2048;
    size_t width = 192;
    double flops = std::numeric_limits<double>::infinity();  ///< Of the whole job.
    size_t bytes = 0;                                        ///< That a GPU must have room for.

    auto operator<=>(const Workload&) const = default;
};

class Devices {
public:
    /// The CPU, then the Vulkan devices.
    std::vector<gpu::DeviceInfo> list();

    /// `auto` is the faster at this workload of the CPU and the best real GPU, and never software Vulkan.
    gpu::Device& choose(const DeviceChoice& choice, const Workload& workload = {});
    /// Measured once.
    double flops_per_second(gpu::Device& device, Workload workload = {});

    /// The Vulkan device that `id` names, where `auto` and `vulkan` are the best. Throws if there is none.
    const gpu::vulkan::Offer& offer_for(const std::string& id);
    /// Tests and tunes that device afresh.
    gpu::vulkan::Tuning tune(const DeviceChoice& choice);

    /// After one was lost. The next job that wants a GPU opens it afresh.
    void abandon_gpus();

    /// Called before a GPU is tuned, which takes some seconds.
    std::function<void(const gpu::DeviceInfo&)> on_tuning;
    std::stop_token stop;  ///< Cancels that.
    /// Spent on that since the last call.
    double take_tuning_seconds() { return std::exchange(tuning_seconds_, 0); }

private:
    const std::vector<gpu::vulkan::Offer>& offers();
    gpu::VulkanOptions options_for(const DeviceChoice& choice);
    size_t index_of(const std::string& id);
    gpu::Device& open(DeviceChoice choice, const std::string& id);

    std::optional<std::vector<gpu::vulkan::Offer>> offers_;
    std::map<DeviceChoice, std::unique_ptr<gpu::Device>> open_;
    std::vector<std::unique_ptr<gpu::Device>> abandoned_;  ///< Other jobs' models may still refer to them.
    std::map<std::pair<const gpu::Device*, Workload>, double> speeds_;
    std::optional<gpu::Clock::time_point> tuning_since_;
    double tuning_seconds_ = 0;
};

}  // namespace parrotlet
