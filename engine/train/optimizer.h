// AdamW or Muon, with gradient clipping and, in f16, a dynamic loss scale. Every decision is made on the device.
#pragma once

#include "engine/model/model.h"
#include "engine/train/settings.h"

namespace parrotlet {

class Optimizer {
public:
    /// Muon takes the matrices of the blocks, and leaves the rest to AdamW. Only matrices decay.
    Optimizer(const Model& model, OptimizerKind kind, float weight_decay, size_t streams = 1,
              size_t tokens_in_a_step = 1);

    /// Applies the gradients, unless they overflowed, and clears them. Gives the state that this leaves.
    std::future<std::vector<gpu::StepState>> step(double learning_rate);

    // The rows of the first three follow the model's layout.
    gpu::Tensor gradients;  ///< A row for each stream. The gradient is their sum.
    gpu::Tensor first_moments;
    gpu::Tensor second_moments;
    gpu::Tensor state;

private:
    void record_judgement(gpu::Program& p, bool scales_loss) const;
    void record_adamw(gpu::Program& p, const Model& model, size_t first, size_t end, float weight_decay) const;
    void compile_muon(const Model& model, float weight_decay);

    gpu::Device& device_;
    OptimizerKind kind_;
    gpu::Tensor learning_rate_;
    std::unique_ptr<gpu::Executable> program_;
    std::vector<std::unique_ptr<gpu::Executable>> muon_streams_;
};

}  // namespace parrotlet
