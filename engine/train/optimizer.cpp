#include "engine/train/optimizer.h"

#include <algorithm>

#include "engine/train/muon.h"

namespace parrotlet {
namespace {

/// Within the smallest binding that a Vulkan device may have.
constexpr size_t longest_slice = 16 << 20;

}  // namespace

Optimizer::Optimizer(const Model& model, OptimizerKind kind, float weight_decay, size_t streams)
    : device_(model.device()), kind_(kind) {
    const Layout& layout = model.layout();
    const bool scales_loss = model.precision() == gpu::DataType::f16;
    gradients = device_.allocate(streams, layout.size);
    first_moments = device_.allocate(1, layout.size);
    second_moments = device_.allocate(1, layout.size);
    state = device_.allocate(1, gpu::StepState::columns, gpu::DataType::f32, gpu::Placement::shared);
    state.write(std::vector{gpu::StepState{.loss_scale = scales_loss ? 4096.0F : 1.0F}});
    learning_rate_ = device_.allocate(1, 1, gpu::DataType::f32, gpu::Placement::shared);

    gpu::Program p;
    record_judgement(p, scales_loss);
    if (kind == OptimizerKind::adamw) {
        record_adamw(p, model, 0, layout.matrices_end, weight_decay);
    } else {
        for (const Parameter& parameter : layout.parameters) {
            if (parameter.role == Parameter::Role::embedding)
                record_adamw(p, model, parameter.offset, parameter.offset + parameter.size(), weight_decay);
        }
        compile_muon(model, weight_decay);
    }
    record_adamw(p, model, layout.matrices_end, layout.size, 0);
    program_ = device_.compile(std::move(p));
}

gpu::StepState Optimizer::step(double learning_rate) {
    learning_rate_.write(std::vector{static_cast<float>(learning_rate)});
    program_->run();
    if (!muon_streams_.empty())
        device_.side_by_side(muon_streams_.size(), [this](size_t stream) { muon_streams_[stream]->run(); });
    return state.read<gpu::StepState>().front();
}

void Optimizer::record_judgement(gpu::Program& p, bool scales_loss) const {
    if (gradients.rows > 1) p.record(gpu::MergeRows{gradients});
    constexpr size_t block = gpu::SumSquares::block;
    const gpu::Tensor sums = p.temporary(1, gpu::divide_up(gradients.columns, block), gpu::DataType::f32);
    for (size_t first = 0; first < gradients.columns; first += longest_slice) {
        const size_t count = std::min(longest_slice, gradients.columns - first);
        p.record(gpu::SumSquares{.x = gradients.slice_rows(0, 1).slice_columns(first, count),
                                 .sums = sums.slice_columns(first / block, gpu::divide_up(count, block))});
    }
    p.record(gpu::JudgeStep{
        .sums = sums, .state = state, .largest_norm = 1, .growth_interval = scales_loss ? 200.0F : 0.0F});
}

void Optimizer::record_adamw(gpu::Program& p, const Model& model, size_t first, size_t end, float weight_decay) const {
    const bool has_rounded = model.rounded() && first < model.layout().matrices_end;
    for (; first < end; first += longest_slice) {
        const auto slice = [&](const gpu::Tensor& flat) {
            return flat.slice_rows(0, 1).slice_columns(first, std::min(longest_slice, end - first));
        };
        p.record(gpu::AdamW{.state = state,
                            .learning_rate = learning_rate_,
                            .weights = slice(model.master()),
                            .gradients = slice(gradients),
                            .first_moments = slice(first_moments),
                            .second_moments = slice(second_moments),
                            .rounded_weights = has_rounded ? slice(model.rounded()) : gpu::Tensor{},
                            .beta1 = kind_ == OptimizerKind::muon ? 0.8F : 0.9F,
                            .beta2 = kind_ == OptimizerKind::muon ? 0.95F : 0.99F,
                            .epsilon = 1e-8F,
                            .weight_decay = weight_decay});
    }
}

/// Deals the matrices, costliest first, each to the stream that has the least work.
void Optimizer::compile_muon(const Model& model, float weight_decay) {
    std::vector<Parameter> matrices = muon_matrices(model);
    std::ranges::sort(matrices, std::greater(), muon_flops);
    const size_t streams = std::min(gradients.rows, matrices.size());
    // The iteration's values shrink past the range of f16.
    std::vector programs(streams, gpu::Program(model.rounded() ? gpu::DataType::f32 : model.precision()));
    std::vector<double> work(streams);
    const StepTensors tensors{.state = state,
                              .learning_rate = learning_rate_,
                              .gradients = gradients.slice_rows(0, 1),
                              .moments = first_moments};
    for (const Parameter& matrix : matrices) {
        const auto idlest = static_cast<size_t>(std::ranges::min_element(work) - work.begin());
        record_muon_step(programs[idlest], model, matrix, tensors, weight_decay);
        work[idlest] += muon_flops(matrix);
    }
    for (gpu::Program& program : programs) muon_streams_.push_back(device_.compile(std::move(program)));
}

}  // namespace parrotlet
