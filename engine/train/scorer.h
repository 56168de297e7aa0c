// Measures how well a model predicts a text, in consecutive windows of its context.
#pragma once

#include "engine/text/tokenizer.h"
#include "engine/train/loss_program.h"
#include "engine/train/score.h"

namespace parrotlet {

class Scorer {
public:
    /// `text` has at least two tokens, and outlives the scorer.
    /// At most `micro_batch` windows go through the model at once, unless that is zero.
    Scorer(const Model& model, TokenSpan text, size_t micro_batch = 0);

    /// Returns true at the end of the text, or false soon after the deadline. After the end it starts again.
    bool advance(gpu::Clock::time_point deadline);

    /// In nats, for each token but the first.
    [[nodiscard]] const std::vector<float>& losses() const { return losses_; }
    [[nodiscard]] Score score(const Tokenizer& tokenizer) const;

private:
    static constexpr size_t tokens_in_a_batch = 8192;

    TokenSpan text_;
    size_t length_;
    size_t sequences_;
    LossProgram program_;
    bool in_batch_ = false;
    std::vector<float> losses_;
};

}  // namespace parrotlet
