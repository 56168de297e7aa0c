#include "gpu/cpu/cpu_device.h"

#include <fmt/core.h>

#include "gpu/cpu/host_buffer.h"
#include "gpu/cpu/kernels.h"
#include "gpu/memory_plan.h"
#include "system/machine.h"

namespace parrotlet::gpu {
namespace {

class CpuExecutable final : public Executable {
public:
    CpuExecutable(Program program, cpu::ThreadPool& pool, std::shared_ptr<Profiler> profiler)
        : ops_(std::move(program.ops())),
          bf16_(program.precision() == DataType::bf16),
          pool_(pool),
          threads_(pool.size()),
          profiler_(std::move(profiler)) {}

    bool run_until(Clock::time_point deadline) override {
        while (next_ < ops_.size()) {
            if (profiler_) {
                run_timed(ops_[next_++]);
            } else {
                cpu::run_op(ops_[next_++], pool_, bf16_);
            }
            if (next_ < ops_.size() && Clock::now() >= deadline) return false;
        }
        next_ = 0;
        return true;
    }

private:
    void run_timed(const Op& op) {
        const auto start = Clock::now();
        cpu::run_op(op, pool_, bf16_);
        // In a stream, the op has had only one of the threads.
        const double seconds = seconds_since(start) * static_cast<double>(pool_.size()) / static_cast<double>(threads_);
        profiler_->add(name_of(op), {.seconds = seconds, .flops = flops_of(op), .runs = 1});
    }

    std::vector<Op> ops_;
    bool bf16_;
    cpu::ThreadPool& pool_;
    size_t threads_;
    std::shared_ptr<Profiler> profiler_;
    size_t next_ = 0;
};

class CpuDevice final : public Device {
public:
    explicit CpuDevice(size_t threads) : pool_(threads) { info_.threads = threads; }

    [[nodiscard]] DeviceInfo info() const override { return info_; }

    std::unique_ptr<Executable> compile(Program program) override {
        expect(program.precision() != DataType::f16, "the CPU keeps only weights and caches in f16");
        expect(info_.bf16 || program.precision() != DataType::bf16, "this processor has no bf16");
        place_temporaries(*this, program);
        return std::make_unique<CpuExecutable>(std::move(program), pool_, profiler());
    }

    void side_by_side(size_t streams, const std::function<void(size_t)>& work) override { pool_.run(streams, work); }

private:
    std::shared_ptr<Buffer> allocate_buffer(size_t bytes) override { return std::make_shared<cpu::HostBuffer>(bytes); }

    DeviceInfo info_ = describe_cpu();
    cpu::ThreadPool pool_;
};

}  // namespace

DeviceInfo describe_cpu() {
    static std::once_flag limited;
    if (const char* limit = std::getenv("PARROTLET_SIMD")) std::call_once(limited, cpu::limit_instruction_set, limit);
    return {.id = "cpu",
            .name = fmt::format("CPU ({})", cpu::instruction_set()),
            .kind = DeviceKind::cpu,
            .bf16 = cpu::has_bf16(),
            .integer_dot = cpu::has_vnni(),
            .holds_f16 = cpu::converts_f16(),
            .memory_bytes = system::memory_bytes()};
}

std::unique_ptr<Device> open_cpu(size_t threads) {
    return std::make_unique<CpuDevice>(threads != 0 ? threads : system::processor_count());
}

}  // namespace parrotlet::gpu
