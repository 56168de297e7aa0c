#include "gpu/vulkan/executable.h"

#include <fmt/core.h>

#include "gpu/vulkan/hazards.h"

namespace parrotlet::gpu::vulkan {
namespace {

/// As in shaders/tensors.glsl.
struct alignas(tensor_alignment) Views {
    struct View {
        Word offset = 0U, stride = 0U, rows = 0U, columns = 0U;
    };
    std::array<View, most_tensors> of_tensors;
    Word first_group = 0U;
};

vk::raii::DescriptorPool make_descriptor_pool(const vk::raii::Device& device, size_t dispatches) {
    const auto sets = static_cast<std::uint32_t>(dispatches);
    const std::array sizes{vk::DescriptorPoolSize{.type = vk::DescriptorType::eUniformBuffer, .descriptorCount = sets},
                           vk::DescriptorPoolSize{.type = vk::DescriptorType::eStorageBuffer,
                                                  .descriptorCount = sets * std::uint32_t{most_tensors}}};
    return device.createDescriptorPool(vk::DescriptorPoolCreateInfo{.maxSets = sets}.setPoolSizes(sizes));
}

}  // namespace

VulkanExecutable::VulkanExecutable(std::shared_ptr<Context> context, const Target& target,
                                   std::vector<Dispatch> dispatches, std::shared_ptr<Profiler> profiler)
    : context_(std::move(context)),
      dispatches_(std::move(dispatches)),
      submissions_(plan_submissions(dispatches_, target, Queue::seconds_of_a_submission)),
      views_(context_, dispatches_.size() * sizeof(Views)),
      descriptor_pool_(make_descriptor_pool(context_->device(), dispatches_.size())),
      profiler_(std::move(profiler)) {
    write_views();
    if (profiler_) {
        if (context_->adapter().timestamp_bits == 0)
            throw std::runtime_error(context_->offer().info.name + " has no timestamps, so it cannot be profiled");
        timestamps_ = context_->device().createQueryPool(
            {.queryType = vk::QueryType::eTimestamp, .queryCount = static_cast<std::uint32_t>(2 * dispatches_.size())});
    }
    const std::vector<vk::Pipeline> pipelines = context_->pipelines().for_dispatches(dispatches_);
    for (const Submission& submission : submissions_)
        commands_.push_back(
            context_->queue().record([&](const auto& commands) { record(commands, submission, pipelines); }));
}

bool VulkanExecutable::run_until(Clock::time_point deadline) {
    Queue& queue = context_->queue();
    for (; next_ < submissions_.size(); ++next_) {
        if (!queue.wait_for_room(deadline)) return false;
        queue.submit(*commands_[next_], submissions_[next_].seconds);
    }
    next_ = 0;
    if (profiler_) report_times();
    return true;
}

void VulkanExecutable::write_views() {
    std::vector<Views> all;
    for (Dispatch& dispatch : dispatches_) {
        Views& views = all.emplace_back(Views{.first_group = dispatch.first_group});
        std::ranges::transform(dispatch.operands(), views.of_tensors.begin(), [](const Tensor* tensor) {
            return Views::View{.offset = tensor->offset % tensor_alignment / size_of(tensor->type),
                               .stride = tensor->stride,
                               .rows = tensor->rows,
                               .columns = tensor->columns};
        });
    }
    views_.write(0, std::as_bytes(std::span(all)));
}

void VulkanExecutable::record(const vk::raii::CommandBuffer& commands, const Submission& submission,
                              const std::vector<vk::Pipeline>& pipelines) {
    constexpr auto compute = vk::PipelineStageFlagBits::eComputeShader;
    const vk::MemoryBarrier after_writes{
        .srcAccessMask = vk::AccessFlagBits::eShaderWrite,
        .dstAccessMask = vk::AccessFlagBits::eShaderRead | vk::AccessFlagBits::eShaderWrite};
    const auto stamp = [&](size_t query) {
        if (profiler_) commands.writeTimestamp(compute, *timestamps_, static_cast<std::uint32_t>(query));
    };
    if (profiler_) {
        commands.resetQueryPool(*timestamps_, static_cast<std::uint32_t>(2 * submission.first),
                                static_cast<std::uint32_t>(2 * (submission.end - submission.first)));
    }
    const vk::PipelineLayout layout = context_->pipelines().layout();
    Hazards hazards;
    for (size_t index = submission.first; index < submission.end; ++index) {
        const Dispatch& dispatch = dispatches_[index];
        // Every submission ends with a barrier, which stands for the first of the next.
        const bool waits = hazards.needs_barrier(dispatch);
        barriers_.push_back(waits || index == submission.first);
        if (waits || profiler_) commands.pipelineBarrier(compute, compute, {}, after_writes, {}, {});
        commands.bindPipeline(vk::PipelineBindPoint::eCompute, pipelines[index]);
        commands.bindDescriptorSets(vk::PipelineBindPoint::eCompute, layout, 0, bind_tensors(index), {});
        if (!dispatch.arguments.empty())
            commands.pushConstants<Word>(layout, vk::ShaderStageFlagBits::eCompute, 0, dispatch.arguments);
        stamp(2 * index);
        commands.dispatch(static_cast<std::uint32_t>(dispatch.groups), 1, 1);
        stamp(2 * index + 1);
    }
}

void VulkanExecutable::report_times() const {
    context_->queue().finish();
    const size_t count = 2 * dispatches_.size();
    const auto [result, values] = timestamps_.getResults<std::uint64_t>(
        0, static_cast<std::uint32_t>(count), count * sizeof(std::uint64_t), sizeof(std::uint64_t),
        vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait);

    const std::uint64_t valid = ~std::uint64_t{0} >> (64 - context_->adapter().timestamp_bits);
    const double tick = context_->adapter().handle.getProperties().limits.timestampPeriod * 1e-9;
    for (size_t index = 0; index < dispatches_.size(); ++index) {
        const Dispatch& dispatch = dispatches_[index];
        // The parts of a dispatch that was cut count as one.
        const bool is_first = dispatch.first_group == 0;
        profiler_->add(dispatch.label,
                       {.seconds = static_cast<double>((values[2 * index + 1] - values[2 * index]) & valid) * tick,
                        .flops = dispatch.flops,
                        .bytes = dispatch.bytes,
                        .runs = is_first ? 1.0 : 0.0,
                        .barriers = is_first && barriers_[index] ? 1.0 : 0.0});
    }
}

vk::DescriptorSet VulkanExecutable::bind_tensors(size_t index) {
    Dispatch& dispatch = dispatches_[index];
    std::vector<vk::DescriptorBufferInfo> ranges{
        {.buffer = views_.handle(), .offset = index * sizeof(Views), .range = sizeof(Views)}};
    for (const Tensor* operand : dispatch.operands()) {
        // An absent tensor's slot still needs something valid. The first output is already covered by the barriers.
        const BoundRange range(*operand ? *operand : dispatch.writes.front());
        if (range.end - range.begin > context_->offer().limits.binding_bytes) {
            throw std::runtime_error(fmt::format(
                "a tensor of {} MB is more than the {} MB that {} can use at once; choose a smaller model, context or "
                "batch",
                (range.end - range.begin) >> 20U, context_->offer().limits.binding_bytes >> 20U,
                context_->offer().info.name));
        }
        ranges.push_back({.buffer = static_cast<const VulkanBuffer*>(range.buffer)->handle(),
                          .offset = range.begin,
                          .range = range.end - range.begin});
    }

    const vk::DescriptorSetLayout layout = context_->pipelines().set_layout();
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
