// Draws the tokens of one reply: the bias, any grammar, then the stages in the user's order, and last the draw.
#pragma once

#include "engine/sample/grammar/constraint.h"
#include "engine/sample/stages.h"
#include "engine/text/prompt.h"

namespace parrotlet {

class Sampler {
public:
    /// Throws if the grammar or the schema is faulty.
    Sampler(const Sampling& sampling, const Tokenizer& tokenizer, const Prompt& prompt);
    Sampler(const Sampler&) = delete;
    Sampler& operator=(const Sampler&) = delete;

    /// What the next token is drawn from. Throws if a logit is not finite, or no token may come.
    Candidates narrow(std::vector<float> logits);
    Token draw(Candidates candidates);
    /// Takes the next token of the reply, whether or not it was drawn.
    void accept(Token token);

    [[nodiscard]] bool is_end(Token token) const { return std::ranges::count(ends_, token) != 0; }
    /// The grammar allows nothing more.
    [[nodiscard]] bool is_complete() const { return constraint_ && constraint_->is_complete(); }

    [[nodiscard]] bool may_end() const { return !constraint_ || constraint_->may_end(); }

private:
    void narrow_by_mirostat(Candidates& candidates) const;

    Sampling sampling_;
    size_t vocabulary_;
    Random random_;
    Tokens ends_;
    Tokens never_drawn_;
    Tokens not_at_first_;  ///< Whoever leaves a gap wants something in it.
    std::optional<Constraint> constraint_;
    std::vector<Stage> stages_;
    Tokens history_;
    double most_surprise_;  ///< Mirostat's μ, in bits.
};

}  // namespace parrotlet
