#include "gpu/vulkan/executable.h"

#include <fmt/core.h>

#include "gpu/vulkan/hazards.h"

namespace parrotlet::gpu::vulkan {
namespace {

/// As in tensors.glsl.
struct View {
    Word offset, stride, rows, columns;
};

/// The work that a slow device of each kind finishes in about 100 ms. Longer submissions would freeze the desktop.
double cost_of_a_submission(DeviceKind kind) {
    if (kind == DeviceKind::software_vulkan) return 2e8;
    return kind == DeviceKind::discrete_gpu ? 1e11 : 1e10;
}

std::vector<View> views_of(Dispatch& dispatch) {
    std::vector<View> views;
    for (const Tensor* tensor : dispatch.operands()) {
        views.push_back({.offset = tensor->offset % tensor_alignment / size_of(tensor->type),
                         .stride = tensor->stride,
                         .rows = tensor->rows,
                         .columns = tensor->columns});
    }
    return views;
}

PipelineKey pipeline_key(Dispatch& dispatch) {
    std::uint32_t present = 0;
    std::uint32_t halves = 0;
    std::uint32_t aligned = 0;
    std::uint32_t bit = 1;
    for (const Tensor* tensor : dispatch.operands()) {
        const size_t counts =
            tensor->offset / size_of(tensor->type) | tensor->stride | tensor->columns | dispatch.column_step;
        if (*tensor) present |= bit;
        if (tensor->type == DataType::f16) halves |= bit;
        if (counts % 4 == 0) aligned |= bit;
        bit <<= 1U;
    }
    const auto& options = dispatch.options;
    return {.shader = dispatch.shader, .constants = {present, halves, aligned, options[0], options[1], options[2]}};
}

vk::raii::DescriptorPool make_descriptor_pool(const vk::raii::Device& device, size_t dispatches) {
    const auto sets = static_cast<std::uint32_t>(dispatches);
    const std::array sizes{vk::DescriptorPoolSize{.type = vk::DescriptorType::eUniformBuffer, .descriptorCount = sets},
                           vk::DescriptorPoolSize{.type = vk::DescriptorType::eStorageBuffer,
                                                  .descriptorCount = sets * std::uint32_t{most_tensors}}};
    return device.createDescriptorPool(vk::DescriptorPoolCreateInfo{.maxSets = sets}.setPoolSizes(sizes));
}

}  // namespace

VulkanExecutable::VulkanExecutable(std::shared_ptr<Context> context, std::vector<Dispatch> dispatches)
    : context_(std::move(context)),
      dispatches_(std::move(dispatches)),
      views_(context_, dispatches_.size() * tensor_alignment, Placement::device),
      descriptor_pool_(make_descriptor_pool(context_->device(), dispatches_.size())) {
    std::vector<std::byte> views(dispatches_.size() * tensor_alignment);
    for (size_t index = 0; index < dispatches_.size(); ++index) {
        const std::vector<View> own = views_of(dispatches_[index]);
        std::memcpy(&views[index * tensor_alignment], own.data(), own.size() * sizeof(View));
    }
    views_.write(0, views);

    const double budget = cost_of_a_submission(context_->info().kind);
    for (size_t first = 0, end = 0; first < dispatches_.size(); first = end) {
        for (double cost = 0; end < dispatches_.size() && cost < budget; ++end) cost += dispatches_[end].cost;
        submissions_.push_back(
            context_->record([&](const auto& commands) { record_submission(commands, first, end); }));
    }
}

bool VulkanExecutable::run_until(Clock::time_point deadline) {
    while (next_ < submissions_.size()) {
        context_->submit_and_wait(submissions_[next_++]);
        if (next_ < submissions_.size() && Clock::now() >= deadline) return false;
    }
    next_ = 0;
    return true;
}

void VulkanExecutable::record_submission(const vk::raii::CommandBuffer& commands, size_t first, size_t end) {
    constexpr auto compute = vk::PipelineStageFlagBits::eComputeShader;
    const vk::MemoryBarrier after_writes{
        .srcAccessMask = vk::AccessFlagBits::eShaderWrite,
        .dstAccessMask = vk::AccessFlagBits::eShaderRead | vk::AccessFlagBits::eShaderWrite};
    Hazards hazards;
    for (size_t index = first; index < end; ++index) {
        Dispatch& dispatch = dispatches_[index];
        if (hazards.needs_barrier(dispatch)) commands.pipelineBarrier(compute, compute, {}, after_writes, {}, {});
        commands.bindPipeline(vk::PipelineBindPoint::eCompute, context_->pipeline(pipeline_key(dispatch)));
        commands.bindDescriptorSets(vk::PipelineBindPoint::eCompute, context_->pipeline_layout(), 0,
                                    bind_tensors(index), {});
        if (!dispatch.arguments.empty()) {
            commands.pushConstants<Word>(context_->pipeline_layout(), vk::ShaderStageFlagBits::eCompute, 0,
                                         dispatch.arguments);
        }
        constexpr size_t most_groups_across = 65535;
        const size_t down = divide_up(dispatch.groups, most_groups_across);
        commands.dispatch(static_cast<std::uint32_t>(divide_up(dispatch.groups, down)),
                          static_cast<std::uint32_t>(down), 1);
    }
}

vk::DescriptorSet VulkanExecutable::bind_tensors(size_t index) {
    Dispatch& dispatch = dispatches_[index];
    std::vector<vk::DescriptorBufferInfo> ranges{
        {.buffer = views_.handle(), .offset = index * tensor_alignment, .range = most_tensors * sizeof(View)}};
    for (const Tensor* operand : dispatch.operands()) {
        // An absent tensor's slot still needs something valid. The first output is already covered by the barriers.
        const BoundRange range(*operand ? *operand : dispatch.writes.front());
        if (range.end - range.begin > context_->largest_binding()) {
            throw std::runtime_error(fmt::format(
                "a tensor of {} MB is more than the {} MB that {} can use at once; choose a smaller model, context or "
                "batch",
                (range.end - range.begin) >> 20U, context_->largest_binding() >> 20U, context_->info().name));
        }
        ranges.push_back({.buffer = static_cast<const VulkanBuffer*>(range.buffer)->handle(),
                          .offset = range.begin,
                          .range = range.end - range.begin});
    }

    const vk::DescriptorSetLayout layout = context_->set_layout();
    const auto request = vk::DescriptorSetAllocateInfo{.descriptorPool = *descriptor_pool_}.setSetLayouts(layout);
    const vk::DescriptorSet set =
        context_->device().allocateDescriptorSets(request).front().release();  // The pool frees it.
    std::vector<vk::WriteDescriptorSet> writes;
    for (std::uint32_t binding = 0; binding < ranges.size(); ++binding) {
        writes.push_back({.dstSet = set,
                          .dstBinding = binding,
                          .descriptorCount = 1,
                          .descriptorType = descriptor_type(binding),
                          .pBufferInfo = &ranges[binding]});
    }
    context_->device().updateDescriptorSets(writes, {});
    return set;
}

}  // namespace parrotlet::gpu::vulkan
