#include "engine/train/optimizer.h"

#include <algorithm>

namespace parrotlet {
namespace {

/// Within the smallest binding that a Vulkan device may have.
constexpr size_t longest_slice = 16 << 20;

}  // namespace

Optimizer::Optimizer(const Model& model, float weight_decay) {
    gpu::Device& device = model.device();
    const Layout& layout = model.layout();
    const bool scales_loss = model.precision() == gpu::DataType::f16;
    gradients = device.allocate(1, layout.size);
    first_moments = device.allocate(1, layout.size);
    second_moments = device.allocate(1, layout.size);
    state = device.allocate(1, gpu::StepState::columns, gpu::DataType::f32, gpu::Placement::shared);
    state.write(std::vector{gpu::StepState{.loss_scale = scales_loss ? 4096.0F : 1.0F}});
    learning_rate_ = device.allocate(1, 1, gpu::DataType::f32, gpu::Placement::shared);

    gpu::Program p;
    constexpr size_t block = gpu::SumSquares::block;
    const gpu::Tensor sums = p.temporary(1, gpu::divide_up(layout.size, block), gpu::DataType::f32);
    for (size_t first = 0; first < layout.size; first += longest_slice) {
        const size_t count = std::min(longest_slice, layout.size - first);
        p.record(gpu::SumSquares{.x = gradients.slice_columns(first, count),
                                 .sums = sums.slice_columns(first / block, gpu::divide_up(count, block))});
    }
    p.record(gpu::JudgeStep{.sums = sums,
                            .state = state,
                            .largest_norm = largest_gradient_norm,
                            .growth_interval = scales_loss ? 200.0F : 0.0F});
    for (size_t first = 0, count = 0; first < layout.size; first += count) {
        const bool in_matrices = first < layout.matrices_end;
        count = std::min(longest_slice, (in_matrices ? layout.matrices_end : layout.size) - first);
        const auto slice = [&](const gpu::Tensor& flat) { return flat.slice_columns(first, count); };
        p.record(gpu::AdamW{.state = state,
                            .learning_rate = learning_rate_,
                            .weights = slice(model.master()),
                            .gradients = slice(gradients),
                            .first_moments = slice(first_moments),
                            .second_moments = slice(second_moments),
                            .rounded_weights = in_matrices && model.rounded() ? slice(model.rounded()) : gpu::Tensor{},
                            .beta1 = beta1,
                            .beta2 = beta2,
                            .epsilon = epsilon,
                            .weight_decay = in_matrices ? weight_decay : 0});
    }
    program_ = device.compile(std::move(p));
}

gpu::StepState Optimizer::step(double learning_rate) {
    learning_rate_.write(std::vector{static_cast<float>(learning_rate)});
    program_->run();
    return state.read<gpu::StepState>().front();
}

}  // namespace parrotlet
