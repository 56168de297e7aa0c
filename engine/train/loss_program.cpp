#include "engine/train/loss_program.h"

#include <algorithm>
#include <numeric>

namespace parrotlet {

LossProgram::LossProgram(const Model& model, size_t sequences, size_t length, const Backward& backward)
    : pass_(model, sequences, length) {
    using enum gpu::DataType;
    const auto shared = [&](size_t rows, gpu::DataType type) {
        return model.device().allocate(rows, 1, type, gpu::Placement::shared);
    };
    loss_ = {.targets = shared(sequences * length, i32), .losses = shared(sequences * length, f32)};
    gpu::Program p(model.precision());
    if (!backward.gradients) {
        head_loss(p, transformer(p, model, pass_), model.weights().head, loss_);
    } else {
        pass_.dropout = backward.dropout;
        pass_.dropout_seed = shared(1, i32);
        loss_.weight = shared(1, f32);
        loss_.state = backward.step_state;
        gpu::Gradients gradients(p);
        for (const Parameter& parameter : model.layout().parameters) {
            gradients.train(model.operand(parameter), parameter.in(backward.gradients));
        }
        const gpu::Tensor hidden = transformer(p, model, pass_);
        const size_t body = p.ops().size();
        head_loss(p, hidden, model.weights().head, loss_, &gradients);
        gradients.walk_back(0, body);
    }
    program_ = model.device().compile(std::move(p));
}

void LossProgram::begin(Batch batch, std::uint32_t seed) {
    batch_ = std::move(batch);
    seed_ = seed;
    scored_ = batch_.targets.size() - static_cast<size_t>(std::ranges::count(batch_.targets, unscored));
    batch_losses_.clear();
    if (loss_.weight) loss_.weight.write(std::vector{1 / static_cast<float>(std::max<size_t>(scored_, 1))});
    load_micro_batch();
}

bool LossProgram::advance(gpu::Clock::time_point deadline) {
    while (program_->run_until(deadline)) {
        const std::vector<float> losses = loss_.losses.read();
        batch_losses_.insert(batch_losses_.end(), losses.begin(), losses.end());
        if (batch_losses_.size() >= batch_.targets.size()) {
            batch_losses_.resize(batch_.targets.size());
            return true;
        }
        load_micro_batch();
        if (gpu::Clock::now() >= deadline) break;
    }
    return false;
}

double LossProgram::mean_loss() const {
    return std::accumulate(batch_losses_.begin(), batch_losses_.end(), 0.0) / static_cast<double>(scored_);
}

void LossProgram::load_micro_batch() {
    const size_t first = batch_losses_.size();
    const auto load = [&](const gpu::Tensor& tensor, TokenSpan all, Token padding) {
        Tokens part(tensor.rows, padding);
        std::ranges::copy(all.subspan(first, std::min(part.size(), all.size() - first)), part.begin());
        tensor.write(part);
    };
    load(pass_.tokens, batch_.inputs, 0);
    load(loss_.targets, batch_.targets, unscored);
    if (pass_.dropout_seed) pass_.dropout_seed.write(std::vector{static_cast<std::uint32_t>(seed_ + first)});
}

}  // namespace parrotlet
