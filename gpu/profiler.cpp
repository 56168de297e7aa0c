#include "gpu/profiler.h"

#include "gpu/memory_plan.h"

namespace parrotlet::gpu {
namespace {

/// A layer's output, the gradient of its input and that of its weight each have their own transposes.
std::string label_of(const Op& op) {
    const auto* matmul = std::get_if<Matmul>(&op);
    if (matmul == nullptr) return std::string(name_of(op));
    return std::string("matmul ") + (matmul->transpose_a ? "A'" : "A") + (matmul->transpose_b ? "B'" : "B");
}

}  // namespace

class Profiler::TimedProgram final : public Executable {
public:
    TimedProgram(Profiler& profiler, Program program) : profiler_(profiler) {
        place_temporaries(profiler, program);
        for (const Op& op : program.ops()) {
            Program single(program.precision());
            single.record(op);
            steps_.push_back({.label = label_of(op),
                              .flops = flops_of(op),
                              .executable = profiler.device_.compile(std::move(single))});
        }
    }

    bool run_until(Clock::time_point /*deadline*/) override {
        for (Step& step : steps_) {
            const auto start = Clock::now();
            step.executable->run();
            step.seconds = std::chrono::duration<double>(Clock::now() - start).count();
        }
        const std::scoped_lock lock(profiler_.mutex_);
        for (const Step& step : steps_) {
            OpCost& cost = profiler_.profile_[step.label];
            cost.seconds += step.seconds / static_cast<double>(profiler_.streams_);
            cost.flops += step.flops;
        }
        return true;
    }

private:
    struct Step {
        std::string label;
        double flops = 0;
        std::unique_ptr<Executable> executable;
        double seconds = 0;
    };

    Profiler& profiler_;
    std::vector<Step> steps_;
};

std::unique_ptr<Executable> Profiler::compile(Program program) {
    return std::make_unique<TimedProgram>(*this, std::move(program));
}

void Profiler::side_by_side(size_t streams, const std::function<void(size_t)>& work) {
    streams_ = std::min(streams, info().threads);
    device_.side_by_side(streams, work);
    streams_ = 1;
}

std::shared_ptr<Buffer> Profiler::allocate_buffer(size_t bytes, Placement placement) {
    return device_.allocate(1, divide_up(bytes, sizeof(float)), DataType::f32, placement).buffer;
}

}  // namespace parrotlet::gpu
