// What every device offers: memory, and programs compiled to run on it.
//
// Writes, programs and reads take effect in the order of the calls. Only a read waits for what came before it, so the
// host can prepare the next step while a GPU works on this one.
#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "gpu/profiler.h"
#include "gpu/program.h"

namespace parrotlet::gpu {

enum class DeviceKind : std::uint8_t { cpu, discrete_gpu, integrated_gpu, software_vulkan };

struct DeviceInfo {
    std::string id;  ///< "cpu" or "vulkan:N"
    std::string name;
    DeviceKind kind = DeviceKind::cpu;
    bool f16 = false;
    bool bf16 = false;
    bool cooperative_matrix = false;
    bool integer_dot = false;
    bool holds_f16 = false;          ///< In weights and caches. A processor can, though it does not compute in f16.
    std::vector<std::string> notes;  ///< Why a feature that the device offers is not used.
    size_t memory_bytes = 0;
    size_t withheld_bytes = 0;  ///< Of those, what the driver keeps for other programs at the moment.
    size_t largest_buffer = std::numeric_limits<size_t>::max();   ///< In bytes.
    size_t largest_binding = std::numeric_limits<size_t>::max();  ///< The most of one that a kernel can reach.
    size_t threads = 1;                                           ///< How many streams can truly run side by side.

    [[nodiscard]] bool is_real_gpu() const {
        return kind == DeviceKind::discrete_gpu || kind == DeviceKind::integrated_gpu;
    }
    /// By the names that `devices` prints and `--kernels` takes.
    [[nodiscard]] std::vector<std::string> features() const {
        std::vector<std::string> names;
        if (f16) names.emplace_back("f16");
        if (bf16) names.emplace_back("bf16");
        if (cooperative_matrix) names.emplace_back("cooperative_matrix");
        if (integer_dot) names.emplace_back("integer_dot");
        return names;
    }
};

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// A compiled program, with the arena for its temporaries.
class Executable {
public:
    virtual ~Executable() = default;

    /// Goes on from where the last call left off. Returns true once the device has all of the program, or false soon
    /// after the deadline.
    virtual bool run_until(Clock::time_point deadline) = 0;

    void run() { run_until(Clock::time_point::max()); }
};

/// A device is used by one thread at a time, and outlives its executables.
class Device {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual DeviceInfo info() const = 0;
    virtual std::unique_ptr<Executable> compile(Program program) = 0;
    /// Waits until all work is done.
    virtual void finish() {}

    /// Calls `work(stream)` for each stream. The CPU gives each a thread, so that executables which write no common
    /// tensor run from end to end without waiting for each other.
    virtual void side_by_side(size_t streams, const std::function<void(size_t)>& work) {
        for (size_t stream = 0; stream < streams; ++stream) work(stream);
    }

    /// A tensor of zeros.
    Tensor allocate(size_t rows, size_t columns, DataType type = DataType::f32) {
        Tensor tensor{.rows = rows, .columns = columns, .stride = columns, .type = type};
        tensor.buffer = allocate_buffer(tensor.extent());
        return tensor;
    }

    /// The programs that `work` compiles will run their kernels one at a time, and report to the profiler, if any.
    void with_profiler(std::shared_ptr<Profiler> profiler, const std::function<void()>& work) {
        profiler_ = std::move(profiler);
        const std::shared_ptr<void> reset(nullptr, [this](void* /*nothing*/) { profiler_.reset(); });
        work();
    }

protected:
    [[nodiscard]] std::shared_ptr<Profiler> profiler() const { return profiler_; }

private:
    virtual std::shared_ptr<Buffer> allocate_buffer(size_t bytes) = 0;

    std::shared_ptr<Profiler> profiler_;
};

}  // namespace parrotlet::gpu
