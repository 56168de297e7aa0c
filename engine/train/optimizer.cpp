#include "engine/train/optimizer.h"

#include <algorithm>
#include <bit>

#include "engine/train/muon.h"

namespace parrotlet {
namespace {

/// The loss is a mean, so the more tokens a step has, the smaller each one's gradient is.
float first_loss_scale(size_t tokens) {
    return std::clamp(static_cast<float>(std::bit_floor(tokens * 8)), 4096.0F, gpu::JudgeStep::largest_loss_scale);
}

}  // namespace

Optimizer::Optimizer(const Model& model, OptimizerKind kind, float weight_decay, size_t streams,
                     size_t tokens_in_a_step)
    : device_(model.device()), kind_(kind) {
    const Layout& layout = model.layout();
    const bool scales_loss = model.precision() == gpu::DataType::f16;
    gradients = device_.allocate(streams, layout.size);
    first_moments = device_.allocate(1, layout.size);
    second_moments = device_.allocate(1, layout.size);
    state = device_.allocate(1, gpu::StepState::columns);
    state.write(std::vector{gpu::StepState{.loss_scale = scales_loss ? first_loss_scale(tokens_in_a_step) : 1.0F}});
    learning_rate_ = device_.allocate(1, 1);

    gpu::Program p;
    record_judgement(p, scales_loss);
    if (kind == OptimizerKind::adamw) {
        record_adamw(p, model, 0, layout.matrices_end, weight_decay);
    } else {
        for (const Parameter& parameter : layout.parameters) {
            if (parameter.is_matrix() && !parameter.is_block_matrix())
                record_adamw(p, model, parameter.offset, parameter.offset + parameter.size(), weight_decay);
        }
        compile_muon(model, weight_decay);
    }
    if (layout.size > layout.matrices_end) record_adamw(p, model, layout.matrices_end, layout.size, 0);
    program_ = device_.compile(std::move(p));
}

std::future<std::vector<gpu::StepState>> Optimizer::step(double learning_rate) {
    learning_rate_.write(std::vector{static_cast<float>(learning_rate)});
    program_->run();
    if (!muon_streams_.empty())
        device_.side_by_side(muon_streams_.size(), [this](size_t stream) { muon_streams_[stream]->run(); });
    return state.read_later<gpu::StepState>();
}

void Optimizer::record_judgement(gpu::Program& p, bool scales_loss) const {
    if (gradients.rows > 1) p.record(gpu::MergeRows{gradients});
    const gpu::Tensor sums =
        p.temporary(1, gpu::divide_up(gradients.columns, gpu::SumSquares::block), gpu::DataType::f32);
    p.record(gpu::SumSquares{.x = gradients.slice_rows(0, 1), .sums = sums});
    p.record(gpu::JudgeStep{
        .sums = sums, .state = state, .largest_norm = 1, .growth_interval = scales_loss ? 200.0F : 0.0F});
}

void Optimizer::record_adamw(gpu::Program& p, const Model& model, size_t first, size_t end, float weight_decay) const {
    const bool has_rounded = model.rounded() && first < model.layout().matrices_end;

    const auto slice = [&](const gpu::Tensor& flat) { return flat.slice_rows(0, 1).slice_columns(first, end - first); };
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

/// Deals the batches, costliest first, each to the stream that has the least work.
void Optimizer::compile_muon(const Model& model, float weight_decay) {
    // One matrix at a time stays in a processor's cache. A GPU needs many to be busy.
    const gpu::DeviceInfo device = device_.info();
    const size_t most_elements =
        device.kind == gpu::DeviceKind::cpu ? 0 : std::min<size_t>(device.memory_bytes / 1024, 1 << 24);
    std::vector<MuonBatch> batches = muon_batches(model, most_elements);
    std::ranges::stable_sort(batches, std::greater(), muon_flops);
    const size_t streams = std::min(gradients.rows, batches.size());
    std::vector programs(streams, gpu::Program(model.precision()));
    std::vector<double> work(streams);
    const StepTensors tensors{.state = state,
                              .learning_rate = learning_rate_,
                              .gradients = gradients.slice_rows(0, 1),
                              .moments = first_moments};
    for (const MuonBatch& batch : batches) {
        const auto idlest = static_cast<size_t>(std::ranges::min_element(work) - work.begin());
        record_muon_step(programs[idlest], model, batch, tensors, weight_decay);
        work[idlest] += muon_flops(batch);
    }
    for (gpu::Program& program : programs) muon_streams_.push_back(device_.compile(std::move(program)));
}

}  // namespace parrotlet
