// The loss of each token of a batch, and on request the gradients, worked out a micro-batch at a time.
#pragma once

#include "engine/model/transformer.h"
#include "engine/train/batches.h"

namespace parrotlet {

/// What training adds to the forward pass.
struct Backward {
    gpu::Tensor gradients;  ///< Flat. The gradient of the batch's mean loss, times the loss scale, is added to it.
    gpu::Tensor step_state;
    float dropout = 0;
};

class LossProgram {
public:
    LossProgram(const Model& model, size_t sequences, size_t length, const Backward& backward = {});

    /// `seed` decides the dropout.
    void begin(Batch batch, std::uint32_t seed = 0);
    /// Returns true when the batch is done, or false soon after the deadline.
    bool advance(gpu::Clock::time_point deadline);

    /// In nats, one for each target of the batch, and zero for the unscored.
    [[nodiscard]] const std::vector<float>& losses() const { return batch_losses_; }
    /// NaN if nothing is scored.
    [[nodiscard]] double mean_loss() const;

private:
    void load_micro_batch();

    Pass pass_;
    gpu::CrossEntropy loss_;
    std::unique_ptr<gpu::Executable> program_;

    Batch batch_;
    std::uint32_t seed_ = 0;
    size_t scored_ = 0;
    std::vector<float> batch_losses_;
};

}  // namespace parrotlet
