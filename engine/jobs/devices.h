// Chooses devices, and keeps them open between jobs.
#pragma once

#include <map>

#include "engine/jobs/requests.h"
#include "gpu/device.h"

namespace parrotlet {

class Devices {
public:
    /// The CPU, then the Vulkan devices.
    const std::vector<gpu::DeviceInfo>& list();

    /// `auto` is the faster of the CPU and the best real GPU, and never software Vulkan.
    gpu::Device& for_training(const DeviceChoice& choice);
    /// `auto` is the CPU, which answers a token at a time without waiting for pipelines or transfers.
    gpu::Device& for_generation(const DeviceChoice& choice);

    /// At a small matmul, measured once.
    double flops_per_second(gpu::Device& device);

private:
    gpu::Device& open(DeviceChoice choice, const std::string& id);
    size_t vulkan_index(const std::string& id);

    std::vector<gpu::DeviceInfo> list_;
    std::map<DeviceChoice, std::unique_ptr<gpu::Device>> open_;
    std::map<const gpu::Device*, double> speeds_;
};

}  // namespace parrotlet
