// Measures how well a model predicts some sequences.
#pragma once

#include "engine/text/tokenizer.h"
#include "engine/train/loss_program.h"
#include "engine/train/score.h"

namespace parrotlet {

class Scorer {
public:
    /// At most `micro_batch` sequences go through the model at once, unless that is zero.
    Scorer(const Model& model, Batch sequences, Framing framing, size_t micro_batch = 0);
    /// Of a text of at least two tokens, in consecutive windows of the model's context.
    Scorer(const Model& model, TokenSpan text);

    /// Returns true at the end, or false soon after the deadline. After the end it starts again.
    bool advance(gpu::Clock::time_point deadline);

    /// In nats, for each target up to the last that is scored.
    [[nodiscard]] const std::vector<float>& losses() const { return losses_; }
    /// Of the targets from `first` up to `end`.
    [[nodiscard]] Score score(const Tokenizer& tokenizer, size_t first = 0, size_t end = SIZE_MAX) const;

private:
    static constexpr size_t tokens_in_a_batch = 8192;

    Batch all_;
    size_t targets_;
    size_t at_once_;  ///< In tokens.
    LossProgram program_;
    bool in_batch_ = false;
    std::vector<float> losses_;
};

}  // namespace parrotlet
