#include "engine/train/trainer.h"

#include <algorithm>

#include "engine/random.h"

namespace parrotlet {

Trainer::Trainer(const Model& model, const RunSettings& settings)
    : seed_(settings.seed),
      optimizer_(model, settings.optimizer, static_cast<float>(settings.weight_decay), settings.streams),
      gradient_(model, {.micro_batch = settings.micro_batch, .streams = settings.streams}, settings.model.context,
                {.gradients = optimizer_.gradients,
                 .step_state = optimizer_.state,
                 .dropout = static_cast<float>(settings.dropout),
                 .label_smoothing = static_cast<float>(settings.label_smoothing)}) {}

void Trainer::begin_step(Batch batch, size_t step) {
    has_targets_ = std::ranges::any_of(batch.targets, [](Token target) { return target != unscored; });
    gradient_.begin(std::move(batch), Random(seed_, Purpose::dropout, step).next());
}

StepResult Trainer::finish_step(double learning_rate) {
    if (!has_targets_) return {.skipped = true};
    const gpu::StepState state = optimizer_.step(learning_rate);
    return {.loss = gradient_.mean_loss(), .gradient_norm = state.gradient_norm, .skipped = state.gradient_factor == 0};
}

gpu::DataType data_type_of(Precision precision) {
    if (precision == Precision::bf16) return gpu::DataType::bf16;
    return precision == Precision::f16 ? gpu::DataType::f16 : gpu::DataType::f32;
}

}  // namespace parrotlet
