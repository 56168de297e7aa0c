// The device's one queue. Transfers and programs run in the order given, and the host waits only when it asks to.
#pragma once

#include <deque>
#include <set>
#include <vulkan/vulkan_raii.hpp>

#include "gpu/device.h"

namespace parrotlet::gpu::vulkan {

class Queue {
public:
    using Commands = std::function<void(const vk::raii::CommandBuffer&)>;
    /// Stands for a submission and all those before it.
    using Ticket = std::uint64_t;

    /// A submission should take about this long. Two seconds trip a watchdog, and far less makes the desktop stutter.
    static constexpr double seconds_of_a_submission = 0.06;

    Queue(const vk::raii::Device& device, std::uint32_t family);

    /// Commands to submit any number of times. Whatever comes later, and the host, will see their results.
    [[nodiscard]] vk::raii::CommandBuffer record(const Commands& commands) const;
    /// Adds a transfer to or from these buffers, which goes with the next submission.
    void transfer(std::initializer_list<vk::Buffer> buffers, const Commands& commands);

    /// Submits the transfers so far, and then any `program`, which should take `seconds`.
    Ticket submit(vk::CommandBuffer program = {}, double seconds = 0);
    void wait(Ticket ticket);
    /// Waits until little enough is queued that a reply or a pause would be prompt. False if the deadline comes first.
    bool wait_for_room(Clock::time_point deadline);

    void finish() { wait(submit()); }
    /// For a destructor. A lost device has stopped using everything too, and the next call reports it.
    void finish_quietly() noexcept;

private:
    struct Flight {
        vk::raii::Fence fence{nullptr};
        vk::raii::CommandBuffer transfers{nullptr};
        double seconds = 0;
    };

    [[nodiscard]] vk::raii::CommandBuffer new_commands() const;
    Flight& next_flight();
    bool land_oldest(Clock::time_point deadline);

    const vk::raii::Device& device_;
    vk::raii::Queue queue_;
    vk::raii::CommandPool pool_;
    std::deque<Flight> flying_;
    std::deque<Flight> idle_;  ///< The first collects the transfers.
    bool has_transfers_ = false;
    std::set<vk::Buffer> touched_;  ///< By transfers since the last barrier.
    Ticket landed_ = 0;
};

}  // namespace parrotlet::gpu::vulkan
