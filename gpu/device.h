// What every device offers: memory, and programs compiled to run on it.
#pragma once

#include <chrono>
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
    size_t memory_bytes = 0;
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
