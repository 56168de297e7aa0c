// An open Vulkan device: its queue, its memory and its pipelines. Buffers and executables share it.
#pragma once

#include "gpu/vulkan/pipelines.h"
#include "gpu/vulkan/queue.h"

namespace parrotlet::gpu::vulkan {

struct NoRoom : std::runtime_error {
    using runtime_error::runtime_error;
};

struct Allocation {
    vk::raii::DeviceMemory memory{nullptr};
    vk::raii::Buffer buffer{nullptr};
    size_t bytes = 0;
    std::byte* mapped = nullptr;  ///< Only in the host's memory.
};

class Context {
public:
    Context(size_t index, const VulkanOptions& options);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context() { queue_.finish_quietly(); }

    [[nodiscard]] const Adapter& adapter() const { return adapter_; }
    [[nodiscard]] const Offer& offer() const { return adapter_.offer; }
    [[nodiscard]] const vk::raii::Device& device() const { return device_; }
    Queue& queue() { return queue_; }
    Pipelines& pipelines() { return pipelines_; }

    /// In the device's own memory. Throws, with advice, if there is no room.
    Allocation allocate(size_t bytes);
    /// Waits until the device can no longer be using it.
    void release(const Allocation& allocation) noexcept;

    /// The host's memory, for a transfer. It is used for another once its holder lets go.
    std::shared_ptr<const Allocation> staging(size_t bytes);

private:
    [[nodiscard]] Allocation allocate(size_t bytes, bool on_host) const;

    Instance instance_;
    Adapter adapter_;
    vk::raii::Device device_;
    Queue queue_;
    Pipelines pipelines_;
    std::vector<std::shared_ptr<const Allocation>> staging_;
    size_t allocated_bytes_ = 0;
};

}  // namespace parrotlet::gpu::vulkan
