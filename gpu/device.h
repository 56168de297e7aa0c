// What every device offers: memory, and programs compiled to run on it.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gpu/program.h"

namespace parrotlet::gpu {

enum class DeviceKind : std::uint8_t { cpu, discrete_gpu, integrated_gpu, software_vulkan };

struct DeviceInfo {
    std::string id;  ///< "cpu" or "vulkan:N"
    std::string name;
    DeviceKind kind = DeviceKind::cpu;
    bool f16 = false;
    bool bf16 = false;
    size_t memory_bytes = 0;
    size_t threads = 1;  ///< How many streams can truly run side by side.
};

/// Where a tensor lives. `shared` suits the few values that the host reads or writes at every step.
enum class Placement : std::uint8_t { device, shared };

using Clock = std::chrono::steady_clock;

/// A compiled program, with the arena for its temporaries.
class Executable {
public:
    virtual ~Executable() = default;

    /// Goes on from where the last call left off. Returns true at the end, or false soon after the deadline.
    virtual bool run_until(Clock::time_point deadline) = 0;

    void run() { run_until(Clock::time_point::max()); }
};

/// A device is used by one thread at a time, and outlives its executables.
class Device {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual const DeviceInfo& info() const = 0;
    virtual std::unique_ptr<Executable> compile(Program program) = 0;

    /// Calls `work(stream)` for each stream. The CPU gives each a thread, so that executables which write no common
    /// tensor run from end to end without waiting for each other.
    virtual void side_by_side(size_t streams, const std::function<void(size_t)>& work) {
        for (size_t stream = 0; stream < streams; ++stream) work(stream);
    }

    /// A tensor of zeros.
    Tensor allocate(size_t rows, size_t columns, DataType type = DataType::f32,
                    Placement placement = Placement::device) {
        return {.buffer = allocate_buffer(rows * columns * size_of(type), placement),
                .rows = rows,
                .columns = columns,
                .stride = columns,
                .type = type};
    }

private:
    virtual std::shared_ptr<Buffer> allocate_buffer(size_t bytes, Placement placement) = 0;
};

}  // namespace parrotlet::gpu
