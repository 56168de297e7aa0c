// The shaders as the driver has compiled them, each for the constants of some dispatch. They are cached on disk.
#pragma once

#include <map>

#include "gpu/vulkan/adapter.h"
#include "gpu/vulkan/cache_file.h"
#include "gpu/vulkan/dispatch.h"

namespace parrotlet::gpu::vulkan {

/// Every shader has the same bindings: the views of its tensors, then the tensors.
inline vk::DescriptorType descriptor_type(std::uint32_t binding) {
    return binding == 0 ? vk::DescriptorType::eUniformBuffer : vk::DescriptorType::eStorageBuffer;
}

class Pipelines {
public:
    Pipelines(const vk::raii::Device& device, const Adapter& adapter, CacheFile file);
    Pipelines(const Pipelines&) = delete;
    Pipelines& operator=(const Pipelines&) = delete;
    /// Writes the cache, if it has grown.
    ~Pipelines();

    [[nodiscard]] vk::DescriptorSetLayout set_layout() const { return *set_layout_; }
    [[nodiscard]] vk::PipelineLayout layout() const { return *layout_; }

    /// One for each dispatch. Those that are new are compiled on all processors.
    std::vector<vk::Pipeline> for_dispatches(std::vector<Dispatch>& dispatches);

private:
    struct Key {
        std::string_view shader;
        Variant form;
        size_t subgroup_size;
        std::vector<Word>
            constants;  ///< The five of shaders/tensors.glsl, the shader's own options, and any quantised format.
        auto operator<=>(const Key&) const = default;
    };

    static Key key_of(Dispatch& dispatch);
    [[nodiscard]] vk::raii::Pipeline compile(const Key& key) const;

    const vk::raii::Device& device_;
    bool sets_subgroup_size_;
    CacheFile file_;
    size_t saved_bytes_ = 0;
    vk::raii::PipelineCache cache_{nullptr};
    vk::raii::DescriptorSetLayout set_layout_;
    vk::raii::PipelineLayout layout_;
    std::map<Key, vk::raii::Pipeline> known_;
};

}  // namespace parrotlet::gpu::vulkan
