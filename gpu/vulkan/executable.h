// A program on Vulkan: recorded once into command buffers, and replayed.
#pragma once

#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/submissions.h"

namespace parrotlet::gpu::vulkan {

class VulkanExecutable final : public Executable {
public:
    /// The dispatches' temporaries must have their places already.
    VulkanExecutable(std::shared_ptr<Context> context, const Target& target, std::vector<Dispatch> dispatches,
                     std::shared_ptr<Profiler> profiler);
    ~VulkanExecutable() override { context_->queue().finish_quietly(); }

    bool run_until(Clock::time_point deadline) override;

private:
    void write_views();
    void record(const vk::raii::CommandBuffer& commands, const Submission& submission,
                const std::vector<vk::Pipeline>& pipelines);
    vk::DescriptorSet bind_tensors(size_t index);
    void report_times() const;

    std::shared_ptr<Context> context_;
    std::vector<Dispatch> dispatches_;  ///< Kept, because their tensors keep the buffers alive.
    std::vector<Submission> submissions_;
    VulkanBuffer views_;
    vk::raii::DescriptorPool descriptor_pool_;
    std::shared_ptr<Profiler> profiler_;
    vk::raii::QueryPool timestamps_{nullptr};  ///< For a profiler: before and after each dispatch.
    std::vector<bool> barriers_;               ///< Whether each dispatch must wait for those before it.
    std::vector<vk::raii::CommandBuffer> commands_;
    size_t next_ = 0;
};

}  // namespace parrotlet::gpu::vulkan
