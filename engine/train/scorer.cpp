#include "engine/train/scorer.h"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace parrotlet {

Scorer::Scorer(const Model& model, TokenSpan text, size_t micro_batch)
    : text_(text),
      length_(std::min(model.config().context, text.size() - 1)),
      sequences_(std::min(gpu::divide_up(tokens_in_a_batch, length_), gpu::divide_up(text.size() - 1, length_))),
      program_(model, split_batch(sequences_, model.config(), model.device().info(), micro_batch), length_) {}

bool Scorer::advance(gpu::Clock::time_point deadline) {
    const size_t targets = text_.size() - 1;
    if (losses_.size() == targets) losses_.clear();
    do {
        if (!in_batch_) {
            Batch batch;
            const size_t end = std::min(losses_.size() + sequences_ * length_, targets);
            for (size_t start = losses_.size(); start < end; start += length_) batch.add(text_.subspan(start), length_);
            program_.begin(std::move(batch));
        }
        in_batch_ = !program_.advance(deadline);
        if (!in_batch_) std::ranges::copy(program_.take_losses().get(), std::back_inserter(losses_));
    } while (losses_.size() < targets && gpu::Clock::now() < deadline);
    losses_.resize(std::min(losses_.size(), targets));
    return losses_.size() == targets;
}

Score Scorer::score(const Tokenizer& tokenizer) const {
    const double nats = std::accumulate(losses_.begin(), losses_.end(), 0.0);
    size_t bytes = 0;
    for (const Token token : text_.subspan(1)) bytes += tokenizer.bytes_of(token).size();
    return {.loss = nats / static_cast<double>(losses_.size()),
            .bits_per_byte = nats / std::numbers::ln2 / static_cast<double>(bytes)};
}

}  // namespace parrotlet
