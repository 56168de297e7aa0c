// An open Vulkan device: its queue, its memory and its pipelines. Buffers and executables share it.
#pragma once

#include <array>
#include <functional>
#include <map>

#include "gpu/vulkan/instance.h"

namespace parrotlet::gpu::vulkan {

struct Allocation {
    vk::raii::DeviceMemory memory{nullptr};
    vk::raii::Buffer buffer{nullptr};
    std::byte* mapped = nullptr;  ///< Null unless the placement is shared.
};

struct PipelineKey {
    std::string_view shader;
    std::array<std::uint32_t, 6> constants;  ///< The three masks of tensors.glsl, then the shader's own options.
    auto operator<=>(const PipelineKey&) const = default;
};

/// Every shader has the same bindings: the views of its tensors, then the tensors.
inline vk::DescriptorType descriptor_type(std::uint32_t binding) {
    return binding == 0 ? vk::DescriptorType::eUniformBuffer : vk::DescriptorType::eStorageBuffer;
}

class Context {
public:
    Context(size_t index, const VulkanOptions& options);

    [[nodiscard]] const DeviceInfo& info() const { return adapter_.info; }
    [[nodiscard]] const vk::raii::Device& device() const { return device_; }
    [[nodiscard]] vk::DescriptorSetLayout set_layout() const { return *set_layout_; }
    [[nodiscard]] vk::PipelineLayout pipeline_layout() const { return *pipeline_layout_; }
    [[nodiscard]] size_t largest_binding() const { return largest_binding_; }

    [[nodiscard]] Allocation allocate(size_t bytes, Placement placement) const;
    vk::Pipeline pipeline(const PipelineKey& key);

    /// Commands whose results every later submission, and the host, will see.
    vk::raii::CommandBuffer record(const std::function<void(const vk::raii::CommandBuffer&)>& commands) const;
    void submit_and_wait(const vk::raii::CommandBuffer& commands) const;

    /// Shared memory through which transfers to and from the device's own pass.
    static constexpr size_t staging_bytes = 8 << 20;
    [[nodiscard]] const Allocation& staging() const { return staging_; }

private:
    Instance instance_;
    Adapter adapter_;
    vk::raii::Device device_;
    vk::raii::Queue queue_;
    vk::raii::CommandPool command_pool_;
    vk::raii::Fence fence_;
    vk::raii::DescriptorSetLayout set_layout_;
    vk::raii::PipelineLayout pipeline_layout_;
    size_t largest_binding_;
    Allocation staging_;
    std::map<PipelineKey, vk::raii::Pipeline> pipelines_;
};

}  // namespace parrotlet::gpu::vulkan
