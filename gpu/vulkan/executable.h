// A program on Vulkan: recorded once into command buffers, and replayed.
#pragma once

#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/dispatch.h"

namespace parrotlet::gpu::vulkan {

class VulkanExecutable final : public Executable {
public:
    /// The dispatches' temporaries must have their places already.
    VulkanExecutable(std::shared_ptr<Context> context, std::vector<Dispatch> dispatches);

    bool run_until(Clock::time_point deadline) override;

private:
    void record_submission(const vk::raii::CommandBuffer& commands, size_t first, size_t end);
    vk::DescriptorSet bind_tensors(size_t index);

    std::shared_ptr<Context> context_;
    std::vector<Dispatch> dispatches_;  ///< Kept, because their tensors keep the buffers alive.
    VulkanBuffer views_;
    vk::raii::DescriptorPool descriptor_pool_;
    std::vector<vk::raii::CommandBuffer> submissions_;
    size_t next_ = 0;
};

}  // namespace parrotlet::gpu::vulkan
