// Device memory on Vulkan.
#pragma once

#include <algorithm>
#include <cstring>

#include "gpu/vulkan/context.h"

namespace parrotlet::gpu::vulkan {

class VulkanBuffer final : public Buffer {
public:
    VulkanBuffer(std::shared_ptr<Context> context, size_t bytes, Placement placement)
        // Shaders may bind up to the end of a tensor's last quad.
        : context_(std::move(context)), allocation_(context_->allocate(round_up(bytes, 16), placement)) {
        submit([&](const vk::raii::CommandBuffer& commands) { commands.fillBuffer(handle(), 0, VK_WHOLE_SIZE, 0); });
    }

    [[nodiscard]] vk::Buffer handle() const { return *allocation_.buffer; }

    void write(size_t offset, std::span<const std::byte> bytes) override {
        if (allocation_.mapped != nullptr) {
            std::memcpy(allocation_.mapped + offset, bytes.data(), bytes.size());
            return;
        }
        const Allocation& staging = context_->staging();
        for (size_t done = 0; done < bytes.size(); done += Context::staging_bytes) {
            const size_t size = std::min(Context::staging_bytes, bytes.size() - done);
            std::memcpy(staging.mapped, &bytes[done], size);
            copy(*staging.buffer, handle(), {.dstOffset = offset + done, .size = size});
        }
    }

    void read(size_t offset, std::span<std::byte> bytes) const override {
        if (allocation_.mapped != nullptr) {
            std::memcpy(bytes.data(), allocation_.mapped + offset, bytes.size());
            return;
        }
        const Allocation& staging = context_->staging();
        for (size_t done = 0; done < bytes.size(); done += Context::staging_bytes) {
            const size_t size = std::min(Context::staging_bytes, bytes.size() - done);
            copy(handle(), *staging.buffer, {.srcOffset = offset + done, .size = size});
            std::memcpy(&bytes[done], staging.mapped, size);
        }
    }

private:
    void submit(const std::function<void(const vk::raii::CommandBuffer&)>& commands) const {
        context_->submit_and_wait(context_->record(commands));
    }

    void copy(vk::Buffer from, vk::Buffer to, const vk::BufferCopy& region) const {
        submit([&](const vk::raii::CommandBuffer& commands) { commands.copyBuffer(from, to, region); });
    }

    std::shared_ptr<Context> context_;
    Allocation allocation_;
};

}  // namespace parrotlet::gpu::vulkan
