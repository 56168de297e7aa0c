#include "gpu/vulkan/pipelines.h"

#include <fmt/core.h>

#include <set>

#include "gpu/cpu/thread_pool.h"
#include "gpu/vulkan/shader_code.h"
#include "system/machine.h"

namespace parrotlet::gpu::vulkan {
namespace {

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

vk::raii::PipelineLayout make_layout(const vk::raii::Device& device, vk::DescriptorSetLayout set_layout) {
    const vk::PushConstantRange arguments{.stageFlags = vk::ShaderStageFlagBits::eCompute,
                                          .size = most_arguments * sizeof(Word)};
    return device.createPipelineLayout(
        vk::PipelineLayoutCreateInfo().setSetLayouts(set_layout).setPushConstantRanges(arguments));
}

}  // namespace

Pipelines::Pipelines(const vk::raii::Device& device, const Adapter& adapter, CacheFile file)
    : device_(device),
      sets_subgroup_size_(adapter.sets_subgroup_size),
      file_(std::move(file)),
      set_layout_(make_set_layout(device)),
      layout_(make_layout(device, *set_layout_)) {
    const std::string saved = file_.read();
    saved_bytes_ = saved.size();
    cache_ = device.createPipelineCache({.initialDataSize = saved.size(), .pInitialData = saved.data()});
}

std::vector<vk::Pipeline> Pipelines::for_dispatches(std::vector<Dispatch>& dispatches) {
    std::vector<Key> keys;
    std::set<Key> unknown;
    for (Dispatch& dispatch : dispatches) {
        if (!known_.contains(keys.emplace_back(key_of(dispatch)))) unknown.insert(keys.back());
    }
    if (!unknown.empty()) {
        std::mutex mutex;
        cpu::ThreadPool(std::min(system::processor_count(), unknown.size())).run(unknown.size(), [&](size_t index) {
            const Key& key = *std::next(unknown.begin(), static_cast<std::ptrdiff_t>(index));
            vk::raii::Pipeline pipeline = compile(key);
            const std::scoped_lock lock(mutex);
            known_.emplace(key, std::move(pipeline));
        });
    }
    std::vector<vk::Pipeline> pipelines;
    for (const Key& key : keys) pipelines.push_back(*known_.at(key));
    return pipelines;
}

Pipelines::~Pipelines() {
    try {
        const std::vector<std::uint8_t> data = cache_.getData();
        if (data.size() != saved_bytes_) file_.write(std::string(data.begin(), data.end()));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next start compiles them again
    }
}

Pipelines::Key Pipelines::key_of(Dispatch& dispatch) {
    std::uint32_t present = 0;
    std::uint32_t halves = 0;
    std::uint32_t aligned = 0;
    std::uint32_t wide = 0;
    size_t format = 0;
    std::uint32_t bit = 1;
    for (const Tensor* tensor : dispatch.operands()) {
        const size_t counts =
            tensor->offset / size_of(tensor->type) | tensor->stride | tensor->columns | dispatch.column_step;
        if (*tensor) present |= bit;
        if (tensor->type == DataType::f16) halves |= bit;
        if (counts % 4 == 0) aligned |= bit;
        if (counts % 8 == 0) wide |= bit;
        if (is_quantised(tensor->type)) {
            const BlockFormat block = block_format(tensor->type);
            format = block.bits | static_cast<size_t>(block.zero) << 8U | block.groups << 16U;
        }
        bit <<= 1U;
    }
    const Variant plain = halves != 0 ? Variant::f16 : Variant::f32;
    Key key{.shader = dispatch.shader,
            .form = dispatch.subgroup_size != 0 ? Variant::cooperative_matrix : plain,
            .subgroup_size = dispatch.subgroup_size,
            .constants = {present, halves, aligned, wide & halves, dispatch.threads}};
    key.constants.insert(key.constants.end(), dispatch.options.begin(), dispatch.options.end());
    key.constants.emplace_back(format);
    return key;
}

vk::raii::Pipeline Pipelines::compile(const Key& key) const {
    const auto code = shader_code(key.shader, key.form);
    const auto module = device_.createShaderModule({.codeSize = code.size_bytes(), .pCode = code.data()});

    std::vector<vk::SpecializationMapEntry> entries;
    for (std::uint32_t id = 0; id < key.constants.size(); ++id)
        entries.push_back({.constantID = id, .offset = 4 * id, .size = 4});
    entries.back().constantID = 64;  // FORMAT, in shaders/quantised.glsl.
    const auto constants = vk::SpecializationInfo().setMapEntries(entries).setData<Word>(key.constants);
    vk::PipelineShaderStageCreateInfo stage{.stage = vk::ShaderStageFlagBits::eCompute,
                                            .module = *module,
                                            .pName = "main",
                                            .pSpecializationInfo = &constants};
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo size{.requiredSubgroupSize =
                                                                         static_cast<std::uint32_t>(key.subgroup_size)};
    if (key.subgroup_size != 0) {
        stage.flags = vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups;
        if (sets_subgroup_size_) stage.pNext = &size;
    }
    try {
        return device_.createComputePipeline(cache_, {.stage = stage, .layout = *layout_});
    } catch (const vk::SystemError& error) {
        using enum vk::Result;
        const auto result = static_cast<vk::Result>(error.code().value());
        if (result == eErrorOutOfHostMemory || result == eErrorOutOfDeviceMemory || result == eErrorDeviceLost) throw;
        throw UnsupportedKernel(
            fmt::format("the driver cannot compile the {} shader ({})", key.shader, error.code().message()));
    }
}

}  // namespace parrotlet::gpu::vulkan
