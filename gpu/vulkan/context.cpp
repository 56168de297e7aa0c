#include "gpu/vulkan/context.h"

#include <fmt/core.h>

namespace parrotlet::gpu::vulkan {
namespace {

Adapter choose_adapter(const Instance& instance, size_t index, const VulkanOptions& options) {
    Adapter adapter = std::move(adapters_of(instance).at(index));
    if (options.limits) adapter.offer.limits = *options.limits;
    return adapter;
}

std::uint32_t choose_memory_type(const Adapter& adapter, std::uint32_t allowed, bool on_host) {
    using enum vk::MemoryPropertyFlagBits;
    const auto memory = adapter.handle.getMemoryProperties();
    // The host reads uncached memory a hundred times more slowly.
    const auto preferences = on_host ? std::vector<vk::MemoryPropertyFlags>{eHostVisible | eHostCoherent | eHostCached,
                                                                            eHostVisible | eHostCoherent}
                                     : std::vector<vk::MemoryPropertyFlags>{eDeviceLocal};
    for (const vk::MemoryPropertyFlags wanted : preferences) {
        for (std::uint32_t index = 0; index < memory.memoryTypeCount; ++index) {
            const vk::MemoryType& type = memory.memoryTypes[index];
            if ((allowed >> index & 1U) != 0 && (type.propertyFlags & wanted) == wanted &&
                (on_host || type.heapIndex == adapter.heap))
                return index;
        }
    }
    throw std::runtime_error("the Vulkan driver offers no memory for buffers");
}

}  // namespace

Context::Context(size_t index, const VulkanOptions& options)
    : instance_(options.on_validation_message),
      adapter_(choose_adapter(instance_, index, options)),
      device_(options.kernels ? adapter_.open(options.kernels->variant(), options.kernels->integer_dot)
                              : adapter_.open(adapter_.offer.best_variant(), adapter_.offer.info.integer_dot)),
      queue_(device_, adapter_.queue_family),
      pipelines_(device_, adapter_, CacheFile(options.cache_folder, adapter_.offer, "pipelines")) {}

Allocation Context::allocate(size_t bytes) {
    try {
        if (bytes <= offer().limits.buffer_bytes && allocated_bytes_ + bytes <= offer().info.memory_bytes) {
            Allocation allocation = allocate(bytes, false);
            allocated_bytes_ += bytes;
            return allocation;
        }
    } catch (const vk::OutOfDeviceMemoryError&) {  // NOLINT(bugprone-empty-catch): it gets the message below
    }
    throw NoRoom(fmt::format("{} has no room for another {} MB; choose a smaller model, context or batch",
                             offer().info.name, divide_up(bytes, 1'000'000)));
}

void Context::release(const Allocation& allocation) noexcept {
    queue_.finish_quietly();
    allocated_bytes_ -= allocation.bytes;
}

std::shared_ptr<const Allocation> Context::staging(size_t bytes) {
    bytes = std::bit_ceil(std::max<size_t>(bytes, 1 << 16));
    for (const auto& allocation : staging_) {
        if (allocation.use_count() == 1 && allocation->bytes == bytes) return allocation;
    }
    return staging_.emplace_back(std::make_shared<Allocation>(allocate(bytes, true)));
}

Allocation Context::allocate(size_t bytes, bool on_host) const {
    using enum vk::BufferUsageFlagBits;
    Allocation allocation{.bytes = bytes};
    allocation.buffer =
        device_.createBuffer({.size = bytes, .usage = eStorageBuffer | eUniformBuffer | eTransferSrc | eTransferDst});
    const vk::MemoryRequirements needs = allocation.buffer.getMemoryRequirements();
    allocation.memory = device_.allocateMemory(
        {.allocationSize = needs.size, .memoryTypeIndex = choose_memory_type(adapter_, needs.memoryTypeBits, on_host)});
    allocation.buffer.bindMemory(*allocation.memory, 0);
    if (on_host) allocation.mapped = static_cast<std::byte*>(allocation.memory.mapMemory(0, VK_WHOLE_SIZE));
    return allocation;
}

}  // namespace parrotlet::gpu::vulkan
