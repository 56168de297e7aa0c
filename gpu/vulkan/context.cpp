#include "gpu/vulkan/context.h"

#include <fmt/core.h>

#include "gpu/vulkan/dispatch.h"

namespace parrotlet::gpu::vulkan {
namespace {

vk::raii::Device open_device(const Adapter& adapter) {
    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue{
        .queueFamilyIndex = adapter.queue_family, .queueCount = 1, .pQueuePriorities = &priority};
    const vk::PhysicalDevice16BitStorageFeatures storage{.storageBuffer16BitAccess =
                                                             adapter.info.f16 ? VK_TRUE : VK_FALSE};
    return adapter.handle.createDevice({.pNext = &storage, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue});
}

vk::raii::DescriptorSetLayout make_set_layout(const vk::raii::Device& device) {
    std::vector<vk::DescriptorSetLayoutBinding> bindings;
    for (std::uint32_t binding = 0; binding <= most_tensors; ++binding) {
        bindings.push_back({.binding = binding,
                            .descriptorType = descriptor_type(binding),
                            .descriptorCount = 1,
                            .stageFlags = vk::ShaderStageFlagBits::eCompute});
    }
    return device.createDescriptorSetLayout(vk::DescriptorSetLayoutCreateInfo().setBindings(bindings));
}

vk::raii::PipelineLayout make_pipeline_layout(const vk::raii::Device& device, vk::DescriptorSetLayout set_layout) {
    const vk::PushConstantRange arguments{.stageFlags = vk::ShaderStageFlagBits::eCompute,
                                          .size = most_arguments * sizeof(Word)};
    return device.createPipelineLayout(
        vk::PipelineLayoutCreateInfo().setSetLayouts(set_layout).setPushConstantRanges(arguments));
}

std::uint32_t choose_memory_type(const vk::raii::PhysicalDevice& device, std::uint32_t allowed, Placement placement) {
    using enum vk::MemoryPropertyFlagBits;
    const auto memory = device.getMemoryProperties();
    // The host reads uncached memory a hundred times more slowly.
    const auto preferences = placement == Placement::shared
                                 ? std::vector<vk::MemoryPropertyFlags>{eHostVisible | eHostCoherent | eHostCached,
                                                                        eHostVisible | eHostCoherent}
                                 : std::vector<vk::MemoryPropertyFlags>{eDeviceLocal};
    for (const vk::MemoryPropertyFlags wanted : preferences) {
        for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
            if ((allowed >> type & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
        }
    }
    throw std::runtime_error("the Vulkan driver offers no memory for buffers");
}

void publish_results(const vk::raii::CommandBuffer& commands) {
    using Stage = vk::PipelineStageFlagBits;
    using enum vk::AccessFlagBits;
    const vk::MemoryBarrier memory{
        .srcAccessMask = eShaderWrite | eTransferWrite,
        .dstAccessMask = eShaderRead | eShaderWrite | eUniformRead | eTransferRead | eTransferWrite | eHostRead};
    const auto device_stages = Stage::eComputeShader | Stage::eTransfer;
    commands.pipelineBarrier(device_stages, device_stages | Stage::eHost, {}, memory, {}, {});
}

}  // namespace

Context::Context(size_t index, const VulkanOptions& options)
    : instance_(options),
      adapter_(std::move(instance_.adapters().at(index))),
      device_(open_device(adapter_)),
      queue_(device_.getQueue(adapter_.queue_family, 0)),
      command_pool_(device_.createCommandPool({.queueFamilyIndex = adapter_.queue_family})),
      fence_(device_.createFence({})),
      set_layout_(make_set_layout(device_)),
      pipeline_layout_(make_pipeline_layout(device_, *set_layout_)),
      largest_binding_(adapter_.handle.getProperties().limits.maxStorageBufferRange),
      staging_(allocate(staging_bytes, Placement::shared)) {}

Allocation Context::allocate(size_t bytes, Placement placement) const {
    using enum vk::BufferUsageFlagBits;
    const auto too_large = [&] {
        return std::runtime_error(
            fmt::format("{} has no room for another {} MB; choose a smaller model, context or batch", info().name,
                        divide_up(bytes, 1'000'000)));
    };
    const auto limits =
        adapter_.handle.getProperties2<vk::PhysicalDeviceProperties2, vk::PhysicalDeviceMaintenance3Properties>();
    if (bytes > limits.get<vk::PhysicalDeviceMaintenance3Properties>().maxMemoryAllocationSize) throw too_large();

    Allocation allocation;
    try {
        allocation.buffer = device_.createBuffer(
            {.size = bytes, .usage = eStorageBuffer | eUniformBuffer | eTransferSrc | eTransferDst});
        const vk::MemoryRequirements needs = allocation.buffer.getMemoryRequirements();
        allocation.memory = device_.allocateMemory(
            {.allocationSize = needs.size,
             .memoryTypeIndex = choose_memory_type(adapter_.handle, needs.memoryTypeBits, placement)});
    } catch (const vk::OutOfDeviceMemoryError&) {
        throw too_large();
    }
    allocation.buffer.bindMemory(*allocation.memory, 0);
    if (placement == Placement::shared)
        allocation.mapped = static_cast<std::byte*>(allocation.memory.mapMemory(0, VK_WHOLE_SIZE));
    return allocation;
}

vk::Pipeline Context::pipeline(const PipelineKey& key) {
    if (const auto known = pipelines_.find(key); known != pipelines_.end()) return *known->second;

    const bool has_halves = key.constants[1] != 0;
    expect(info().f16 || !has_halves, "this device has no f16");
    const auto code = shader_code(key.shader, has_halves);
    const auto module = device_.createShaderModule({.codeSize = code.size_bytes(), .pCode = code.data()});

    std::vector<vk::SpecializationMapEntry> entries;
    for (std::uint32_t id = 0; id < key.constants.size(); ++id)
        entries.push_back({.constantID = id, .offset = 4 * id, .size = 4});
    const auto constants = vk::SpecializationInfo().setMapEntries(entries).setData<std::uint32_t>(key.constants);
    const vk::ComputePipelineCreateInfo request{.stage = {.stage = vk::ShaderStageFlagBits::eCompute,
                                                          .module = *module,
                                                          .pName = "main",
                                                          .pSpecializationInfo = &constants},
                                                .layout = *pipeline_layout_};
    return *pipelines_.emplace(key, device_.createComputePipeline(nullptr, request)).first->second;
}

vk::raii::CommandBuffer Context::record(const std::function<void(const vk::raii::CommandBuffer&)>& commands) const {
    auto buffer =
        std::move(device_.allocateCommandBuffers({.commandPool = *command_pool_, .commandBufferCount = 1}).front());
    buffer.begin({});
    commands(buffer);
    publish_results(buffer);
    buffer.end();
    return buffer;
}

void Context::submit_and_wait(const vk::raii::CommandBuffer& commands) const {
    queue_.submit(vk::SubmitInfo().setCommandBuffers(*commands), *fence_);
    expect(device_.waitForFences(*fence_, VK_TRUE, UINT64_MAX) == vk::Result::eSuccess,
           "an endless wait cannot time out");
    device_.resetFences(*fence_);
}

}  // namespace parrotlet::gpu::vulkan
