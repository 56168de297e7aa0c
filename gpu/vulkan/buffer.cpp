#include "gpu/vulkan/buffer.h"

#include <algorithm>
#include <cstring>

namespace parrotlet::gpu::vulkan {
namespace {

constexpr size_t largest_transfer = 8 << 20;

/// Calls `visit(done, part)` for each part of at most `largest` bytes.
template <class Byte, class Visit>
void for_parts(std::span<Byte> bytes, size_t largest, const Visit& visit) {
    for (size_t done = 0; done < bytes.size(); done += largest)
        visit(done, bytes.subspan(done, std::min(largest, bytes.size() - done)));
}

}  // namespace

VulkanBuffer::VulkanBuffer(std::shared_ptr<Context> context, size_t bytes)
    // Shaders may bind up to the end of a tensor's last quad.
    : context_(std::move(context)), allocation_(context_->allocate(round_up(bytes, 16))) {
    context_->queue().transfer({handle()},
                               [&](const auto& commands) { commands.fillBuffer(handle(), 0, VK_WHOLE_SIZE, 0); });
}

void VulkanBuffer::write(size_t offset, std::span<const std::byte> bytes) {
    // A step's tokens are few enough to travel inside the commands, so the host need not wait to reuse any memory.
    if (bytes.size() <= 1 << 18 && (offset | bytes.size()) % 4 == 0) {
        context_->queue().transfer({handle()}, [&](const vk::raii::CommandBuffer& commands) {
            for_parts(bytes, 65536, [&](size_t done, std::span<const std::byte> part) {
                commands.updateBuffer<std::byte>(handle(), offset + done,
                                                 {static_cast<std::uint32_t>(part.size()), part.data()});
            });
        });
        return;
    }
    // A reading that was never collected may still be on its way into the staging memory.
    context_->queue().finish();
    for_parts(bytes, largest_transfer, [&](size_t done, std::span<const std::byte> part) {
        const auto staging = context_->staging(part.size());
        std::memcpy(staging->mapped, part.data(), part.size());
        context_->queue().wait(copy(*staging->buffer, handle(), {.dstOffset = offset + done, .size = part.size()}));
    });
}

void VulkanBuffer::read(size_t offset, std::span<std::byte> bytes) const {
    for_parts(bytes, largest_transfer,
              [&](size_t done, std::span<std::byte> part) { start_reading(offset + done, part)(); });
}

std::function<void()> VulkanBuffer::start_reading(size_t offset, std::span<std::byte> bytes) const {
    struct Reading {
        std::shared_ptr<Context> context;  // First, so that it outlives its memory.
        std::shared_ptr<const Allocation> staging;
    };
    const Reading reading{.context = context_, .staging = context_->staging(bytes.size())};
    const Queue::Ticket ticket = copy(handle(), *reading.staging->buffer, {.srcOffset = offset, .size = bytes.size()});
    return [reading, ticket, bytes] {
        reading.context->queue().wait(ticket);
        std::memcpy(bytes.data(), reading.staging->mapped, bytes.size());
    };
}

Queue::Ticket VulkanBuffer::copy(vk::Buffer from, vk::Buffer to, const vk::BufferCopy& region) const {
    context_->queue().transfer({from, to}, [&](const auto& commands) { commands.copyBuffer(from, to, region); });
    return context_->queue().submit();
}

}  // namespace parrotlet::gpu::vulkan
