#include "engine/train/trainer.h"

#include <numeric>

#include "engine/random.h"

namespace parrotlet {

Trainer::Trainer(const Model& model, const RunSettings& settings)
    : seed_(settings.seed),
      optimizer_(model, settings.optimizer, static_cast<float>(settings.weight_decay), settings.streams,
                 settings.tokens_per_step()),
      gradient_(model, {.micro_batch = settings.micro_batch, .streams = settings.streams},
                {.length = settings.length(), .is_packed = settings.converses()},
                {.gradients = optimizer_.gradients,
                 .step_state = optimizer_.state,
                 .dropout = static_cast<float>(settings.dropout),
                 .label_smoothing = static_cast<float>(settings.label_smoothing),
                 .balance = static_cast<float>(settings.balance),
                 .recomputes = settings.recomputes}) {}

void Trainer::begin_step(Batch batch, size_t step) {
    gradient_.begin(std::move(batch), Random(seed_, Purpose::dropout, step).next());
}

std::future<StepResult> Trainer::finish_step(double learning_rate) {
    const size_t scored = gradient_.scored();
    if (scored == 0) return std::async(std::launch::deferred, [] { return StepResult{.skipped = true}; });
    return std::async(std::launch::deferred, [scored, losses = gradient_.take_losses(),
                                              states = optimizer_.step(learning_rate)]() mutable {
        const std::vector<float> each = losses.get();
        const gpu::StepState state = states.get().front();
        return StepResult{.loss = std::accumulate(each.begin(), each.end(), 0.0) / static_cast<double>(scored),
                          .gradient_norm = state.gradient_norm,
                          .skipped = state.gradient_factor == 0};
    });
}

gpu::DataType data_type_of(Precision precision) {
    if (precision == Precision::bf16) return gpu::DataType::bf16;
    return precision == Precision::f16 ? gpu::DataType::f16 : gpu::DataType::f32;
}

}  // namespace parrotlet
