#include "engine/train/loss_program.h"

#include <algorithm>

#include "gpu/recompute.h"

namespace parrotlet {

LossProgram::Stream::Stream(const Model& model, size_t sequences, Framing framing, const Backward& backward)
    : pass(model, sequences, framing.length) {
    using enum gpu::DataType;
    gpu::Device& device = model.device();
    const size_t tokens = pass.tokens.rows;
    if (framing.is_packed) pass.starts = device.allocate(tokens, 1, i32);
    loss = {.targets = device.allocate(tokens, 1, i32), .losses = device.allocate(tokens, 1)};
    gpu::Program p(model.precision());
    if (!backward.gradients) {
        head_loss(p, device.info(), transformer(p, model, pass), model.weights().head, loss);
    } else {
        pass.dropout = backward.dropout;
        pass.dropout_seed = device.allocate(1, 1, i32);
        loss.weight = device.allocate(1, 1);
        loss.state = backward.step_state;
        loss.smoothing = backward.label_smoothing;
        if (model.config().has_experts()) {
            pass.balance = {.targets = loss.targets,
                            .weight = loss.weight,
                            .state = loss.state,
                            .loads = device.allocate(model.config().layers, model.config().experts),
                            .length = framing.length,
                            .strength = backward.balance};
        }
        gpu::Gradients gradients(p);
        for (const Parameter& parameter : model.layout().parameters)
            gradients.train(model.operand(parameter), parameter.in(backward.gradients));
        const gpu::Tensor hidden = transformer(p, model, pass);
        const size_t body = p.ops().size();
        head_loss(p, device.info(), hidden, model.weights().head, loss, &gradients);
        gradients.walk_back(0, body);
        if (backward.recomputes) recompute_stages(p, body);
    }
    program = device.compile(std::move(p));
}

LossProgram::LossProgram(const Model& model, Split split, Framing framing, const Backward& backward) : model_(model) {
    for (size_t index = 0; index < split.streams; ++index) {
        Backward own = backward;
        if (backward.gradients) own.gradients = backward.gradients.slice_rows(index, 1);
        streams_.emplace_back(model, split.micro_batch, framing, own);
    }
}

void LossProgram::begin(Batch batch, std::uint32_t seed) {
    batch_ = std::move(batch);
    seed_ = seed;
    scored_ = batch_.targets.size() - static_cast<size_t>(std::ranges::count(batch_.targets, unscored));
    losses_.assign(batch_.targets.size(), 0);
    for (size_t index = 0; index < streams_.size(); ++index) {
        streams_[index].first_token = index * streams_[index].pass.tokens.rows;
        streams_[index].latest = {};
    }
}

bool LossProgram::advance(gpu::Clock::time_point deadline) {
    model_.device().side_by_side(streams_.size(), [&](size_t index) { advance(streams_[index], deadline); });
    return std::ranges::all_of(streams_, [this](const Stream& stream) { return stream.first_token >= losses_.size(); });
}

std::future<std::vector<float>> LossProgram::take_losses() {
    std::vector<Reading> readings;
    for (Stream& stream : streams_) readings.push_back(std::move(stream.latest));
    return std::async(std::launch::deferred, [losses = std::move(losses_), readings = std::move(readings)]() mutable {
        for (Reading& reading : readings) reading.collect(losses);
        return std::move(losses);
    });
}

std::vector<float> LossProgram::take_loads() {
    std::vector<float> sums(model_.config().layers * model_.config().experts);
    if (sums.empty()) return sums;
    for (const Stream& stream : streams_) {
        std::ranges::transform(sums, stream.pass.balance.loads.read(), sums.begin(), std::plus());
        stream.pass.balance.loads.write(std::vector<float>(sums.size()));
    }
    return sums;
}

void LossProgram::Reading::collect(std::vector<float>& losses) {
    if (!values.valid()) return;
    const std::vector<float> own = values.get();
    std::copy_n(own.begin(), std::min(own.size(), losses.size() - first_token), &losses[first_token]);
}

void LossProgram::advance(Stream& stream, gpu::Clock::time_point deadline) {
    while (stream.first_token < losses_.size()) {
        if (!std::exchange(stream.is_loaded, true)) load(stream);
        if (!stream.program->run_until(deadline)) return;
        // The one before this is collected only now that the device has more to do.
        std::exchange(stream.latest, {.first_token = stream.first_token, .values = stream.loss.losses.read_later()})
            .collect(losses_);
        stream.first_token += streams_.size() * stream.loss.losses.rows;
        stream.is_loaded = false;
        if (gpu::Clock::now() >= deadline) return;
    }
}

void LossProgram::load(const Stream& stream) const {
    const size_t first = stream.first_token;
    const auto own = [&](TokenSpan all, Token padding) {
        Tokens part(stream.pass.tokens.rows, padding);
        std::ranges::copy(all.subspan(first, std::min(part.size(), all.size() - first)), part.begin());
        return part;
    };
    stream.pass.tokens.write(own(batch_.inputs, 0));
    stream.loss.targets.write(own(batch_.targets, unscored));
    if (stream.pass.starts) stream.pass.set_starts(model_.config(), own(batch_.starts, 0));
    if (!stream.loss.weight) return;
    stream.loss.weight.write(std::vector{1 / static_cast<float>(std::max<size_t>(scored_, 1))});
    stream.pass.dropout_seed.write(std::vector{static_cast<std::uint32_t>(seed_ + first)});
}

}  // namespace parrotlet
