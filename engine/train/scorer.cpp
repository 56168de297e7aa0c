#include "engine/train/scorer.h"

#include <algorithm>
#include <numbers>

#include "engine/real.h"

namespace parrotlet {
namespace {

size_t up_to_last_scored(TokenSpan targets) {
    while (!targets.empty() && targets.back() == unscored) targets = targets.first(targets.size() - 1);
    return targets.size();
}

size_t window_for(const Model& model, TokenSpan text) {
    return std::min(model.config().context, text.size() - 1);
}

}  // namespace

Scorer::Scorer(const Model& model, Batch sequences, Framing framing, size_t micro_batch)
    : all_(std::move(sequences)),
      targets_(up_to_last_scored(all_.targets)),
      at_once_(std::min(gpu::round_up(tokens_in_a_batch, framing.length), all_.targets.size())),
      program_(
          model,
          split_batch(at_once_ / framing.length, framing.length, model.config(), model.device().info(), micro_batch),
          framing) {}

Scorer::Scorer(const Model& model, TokenSpan text)
    : Scorer(model, Batch().add_windows(text, window_for(model, text)), {.length = window_for(model, text)}) {}

bool Scorer::advance(gpu::Clock::time_point deadline) {
    if (losses_.size() == targets_) losses_.clear();
    do {
        if (!in_batch_) program_.begin(all_.part(losses_.size(), at_once_));
        in_batch_ = !program_.advance(deadline);
        if (!in_batch_) std::ranges::copy(program_.take_losses().get(), std::back_inserter(losses_));
    } while (losses_.size() < targets_ && gpu::Clock::now() < deadline);
    losses_.resize(std::min(losses_.size(), targets_));
    return losses_.size() == targets_;
}

Score Scorer::score(const Tokenizer& tokenizer, size_t first, size_t end) const {
    double nats = 0;
    size_t tokens = 0, bytes = 0;
    for (size_t at = first; at < std::min(end, targets_); ++at) {
        if (all_.targets[at] == unscored) continue;
        nats += losses_[at];
        ++tokens;
        bytes += tokenizer.bytes_of(all_.targets[at]).size();
    }
    return {.loss = nats / real(tokens), .bits_per_byte = nats / std::numbers::ln2 / real(bytes)};
}

}  // namespace parrotlet
