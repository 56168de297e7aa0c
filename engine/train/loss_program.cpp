#include "engine/train/loss_program.h"

#include <algorithm>
#include <numeric>

namespace parrotlet {

LossProgram::Stream::Stream(const Model& model, size_t sequences, size_t length, const Backward& backward)
    : pass(model, sequences, length) {
    using enum gpu::DataType;
    const auto shared = [&](size_t rows, gpu::DataType type) {
        return model.device().allocate(rows, 1, type, gpu::Placement::shared);
    };
    loss = {.targets = shared(sequences * length, i32), .losses = shared(sequences * length, f32)};
    gpu::Program p(model.precision());
    if (!backward.gradients) {
        head_loss(p, transformer(p, model, pass), model.weights().head, loss);
    } else {
        pass.dropout = backward.dropout;
        pass.dropout_seed = shared(1, i32);
        loss.weight = shared(1, f32);
        loss.state = backward.step_state;
        loss.smoothing = backward.label_smoothing;
        gpu::Gradients gradients(p);
        for (const Parameter& parameter : model.layout().parameters)
            gradients.train(model.operand(parameter), parameter.in(backward.gradients));
        const gpu::Tensor hidden = transformer(p, model, pass);
        const size_t body = p.ops().size();
        head_loss(p, hidden, model.weights().head, loss, &gradients);
        gradients.walk_back(0, body);
    }
    program = model.device().compile(std::move(p));
}

LossProgram::LossProgram(const Model& model, Split split, size_t length, const Backward& backward)
    : device_(model.device()) {
    for (size_t index = 0; index < split.streams; ++index) {
        Backward own = backward;
        if (backward.gradients) own.gradients = backward.gradients.slice_rows(index, 1);
        streams_.emplace_back(model, split.micro_batch, length, own);
    }
}

void LossProgram::begin(Batch batch, std::uint32_t seed) {
    batch_ = std::move(batch);
    seed_ = seed;
    scored_ = batch_.targets.size() - static_cast<size_t>(std::ranges::count(batch_.targets, unscored));
    losses_.resize(batch_.targets.size());
    for (size_t index = 0; index < streams_.size(); ++index)
        streams_[index].first_token = index * streams_[index].pass.tokens.rows;
}

bool LossProgram::advance(gpu::Clock::time_point deadline) {
    device_.side_by_side(streams_.size(), [&](size_t index) { advance(streams_[index], deadline); });
    return std::ranges::all_of(streams_, [this](const Stream& stream) { return stream.first_token >= losses_.size(); });
}

double LossProgram::mean_loss() const {
    return std::accumulate(losses_.begin(), losses_.end(), 0.0) / static_cast<double>(scored_);
}

void LossProgram::advance(Stream& stream, gpu::Clock::time_point deadline) {
    while (stream.first_token < losses_.size()) {
        if (!std::exchange(stream.is_loaded, true)) load(stream);
        if (!stream.program->run_until(deadline)) return;
        const std::vector<float> losses = stream.loss.losses.read();
        std::copy_n(losses.begin(), std::min(losses.size(), losses_.size() - stream.first_token),
                    &losses_[stream.first_token]);
        stream.first_token += streams_.size() * losses.size();
        stream.is_loaded = false;
        if (gpu::Clock::now() >= deadline) return;
    }
}

void LossProgram::load(const Stream& stream) const {
    const size_t first = stream.first_token;
    const auto write = [&](const gpu::Tensor& tensor, TokenSpan all, Token padding) {
        Tokens part(tensor.rows, padding);
        std::ranges::copy(all.subspan(first, std::min(part.size(), all.size() - first)), part.begin());
        tensor.write(part);
    };
    write(stream.pass.tokens, batch_.inputs, 0);
    write(stream.loss.targets, batch_.targets, unscored);
    if (!stream.loss.weight) return;
    stream.loss.weight.write(std::vector{1 / static_cast<float>(std::max<size_t>(scored_, 1))});
    stream.pass.dropout_seed.write(std::vector{static_cast<std::uint32_t>(seed_ + first)});
}

}  // namespace parrotlet
