// Training steps: the gradient of a batch, accumulated over its micro-batches, and then the optimiser.
#pragma once

#include "engine/train/loss_program.h"
#include "engine/train/optimizer.h"
#include "engine/train/settings.h"

namespace parrotlet {

struct StepResult {
    double loss = 0;
    double gradient_norm = 0;
    bool skipped = false;  ///< The gradient overflowed or no token was scored, so the weights are as they were.
};

class Trainer {
public:
    Trainer(const Model& model, const RunSettings& settings);

    void begin_step(Batch batch, size_t step);
    /// Returns true when the device has all of the batch, or false soon after the deadline. The weights do not change.
    bool advance(gpu::Clock::time_point deadline) { return gradient_.advance(deadline); }
    /// The next step can begin before the result comes, so that a GPU never waits for the host.
    std::future<StepResult> finish_step(double learning_rate);

    std::vector<float> take_loads() { return gradient_.take_loads(); }

    [[nodiscard]] const Optimizer& optimizer() const { return optimizer_; }

private:
    std::uint64_t seed_;
    Optimizer optimizer_;
    LossProgram gradient_;
};

/// The type of a run's activations.
gpu::DataType data_type_of(Precision precision);

}  // namespace parrotlet
