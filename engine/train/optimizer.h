// AdamW with gradient clipping and, in f16, a dynamic loss scale. Every decision is made on the device.
#pragma once

#include "engine/model/model.h"

namespace parrotlet {

class Optimizer {
public:
    static constexpr float beta1 = 0.9F;
    static constexpr float beta2 = 0.99F;
    static constexpr float epsilon = 1e-8F;
    static constexpr float largest_gradient_norm = 1;

    /// Only matrices decay.
    Optimizer(const Model& model, float weight_decay);

    /// Applies the gradients, unless they overflowed, and clears them.
    gpu::StepState step(double learning_rate);

    // The first three are flat, and follow the model's layout.
    gpu::Tensor gradients;
    gpu::Tensor first_moments;
    gpu::Tensor second_moments;
    gpu::Tensor state;

private:
    gpu::Tensor learning_rate_;
    std::unique_ptr<gpu::Executable> program_;
};

}  // namespace parrotlet
