#include "gpu/vulkan/queue.h"

#include <algorithm>
#include <numeric>

namespace parrotlet::gpu::vulkan {
namespace {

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

Queue::Queue(const vk::raii::Device& device, std::uint32_t family)
    : device_(device),
      queue_(device.getQueue(family, 0)),
      pool_(device.createCommandPool(
          {.flags = vk::CommandPoolCreateFlagBits::eResetCommandBuffer, .queueFamilyIndex = family})) {}

vk::raii::CommandBuffer Queue::record(const Commands& commands) const {
    vk::raii::CommandBuffer buffer = new_commands();
    buffer.begin({.flags = vk::CommandBufferUsageFlagBits::eSimultaneousUse});
    commands(buffer);
    publish_results(buffer);
    buffer.end();
    return buffer;
}

void Queue::transfer(std::initializer_list<vk::Buffer> buffers, const Commands& commands) {
    const vk::raii::CommandBuffer& transfers = next_flight().transfers;
    if (!std::exchange(has_transfers_, true))
        transfers.begin({.flags = vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
    if (std::ranges::any_of(buffers, [this](vk::Buffer buffer) { return touched_.contains(buffer); })) {
        publish_results(transfers);
        touched_.clear();
    }
    touched_.insert(buffers);
    commands(transfers);
}

Queue::Ticket Queue::submit(vk::CommandBuffer program, double seconds) {
    Flight& flight = next_flight();
    std::vector<vk::CommandBuffer> commands;
    if (std::exchange(has_transfers_, false)) {
        publish_results(flight.transfers);
        flight.transfers.end();
        touched_.clear();
        commands.push_back(*flight.transfers);
    }
    if (program) commands.push_back(program);
    if (!commands.empty()) {
        queue_.submit(vk::SubmitInfo().setCommandBuffers(commands), *flight.fence);
        flight.seconds = seconds;
        flying_.push_back(std::move(flight));
        idle_.pop_front();
    }
    return landed_ + flying_.size();
}

void Queue::wait(Ticket ticket) {
    while (landed_ < ticket) land_oldest(Clock::time_point::max());
}

bool Queue::wait_for_room(Clock::time_point deadline) {
    constexpr size_t most_flights = 32;
    const auto is_full = [this] {
        const auto add = [](double sum, const Flight& flight) { return sum + flight.seconds; };
        // The device must have something to go on with, however long the one before takes.
        return flying_.size() > most_flights ||
               (flying_.size() > 1 &&
                std::accumulate(flying_.begin(), flying_.end(), 0.0, add) > seconds_of_a_submission);
    };
    while (is_full()) {
        if (!land_oldest(deadline)) return false;
    }
    return true;
}

void Queue::finish_quietly() noexcept {
    try {
        finish();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): as the declaration says
    }
}

vk::raii::CommandBuffer Queue::new_commands() const {
    return std::move(device_.allocateCommandBuffers({.commandPool = *pool_, .commandBufferCount = 1}).front());
}

Queue::Flight& Queue::next_flight() {
    if (idle_.empty()) idle_.push_back({.fence = device_.createFence({}), .transfers = new_commands()});
    return idle_.front();
}

bool Queue::land_oldest(Clock::time_point deadline) {
    const auto patience = std::max<std::chrono::nanoseconds>(deadline - Clock::now(), {});
    const std::uint64_t timeout =
        deadline == Clock::time_point::max() ? UINT64_MAX : static_cast<std::uint64_t>(patience.count());
    if (device_.waitForFences(*flying_.front().fence, VK_TRUE, timeout) == vk::Result::eTimeout) return false;
    device_.resetFences(*flying_.front().fence);
    idle_.push_back(std::move(flying_.front()));
    flying_.pop_front();
    ++landed_;
    return true;
}

}  // namespace parrotlet::gpu::vulkan
