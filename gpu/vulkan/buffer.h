// Device memory on Vulkan. Its transfers take their place in the queue.
#pragma once

#include "gpu/vulkan/context.h"

namespace parrotlet::gpu::vulkan {

class VulkanBuffer final : public Buffer {
public:
    VulkanBuffer(std::shared_ptr<Context> context, size_t bytes);
    VulkanBuffer(const VulkanBuffer&) = delete;
    VulkanBuffer& operator=(const VulkanBuffer&) = delete;
    ~VulkanBuffer() override { context_->release(allocation_); }

    [[nodiscard]] vk::Buffer handle() const { return *allocation_.buffer; }

    void write(size_t offset, std::span<const std::byte> bytes) override;
    void read(size_t offset, std::span<std::byte> bytes) const override;
    [[nodiscard]] std::function<void()> start_reading(size_t offset, std::span<std::byte> bytes) const override;

private:
    [[nodiscard]] Queue::Ticket copy(vk::Buffer from, vk::Buffer to, const vk::BufferCopy& region) const;

    std::shared_ptr<Context> context_;
    Allocation allocation_;
};

}  // namespace parrotlet::gpu::vulkan
