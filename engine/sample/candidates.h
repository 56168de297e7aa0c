// The tokens that may still be drawn, and their logits. Stages of the sampler change the logits or drop tokens.
#pragma once

#include <span>
#include <vector>

#include "engine/text/token.h"

namespace parrotlet {

/// The places of the largest logits, largest first, without sorting the rest. None is −∞.
std::vector<size_t> likeliest(std::span<const float> logits, size_t count);

class Candidates {
public:
    /// A logit for each token. One of −∞ is never drawn.
    explicit Candidates(std::vector<float> logits) : logits_(std::move(logits)) {}

    static Candidates only(Token token) {
        Candidates one(std::vector<float>(1));
        one.tokens_ = {token};
        return one;
    }

    [[nodiscard]] size_t size() const { return logits_.size(); }
    [[nodiscard]] Token token(size_t place) const {
        return tokens_.empty() ? static_cast<Token>(place) : tokens_[place];
    }
    [[nodiscard]] std::span<float> logits() { return logits_; }
    /// Null if the token has been dropped.
    [[nodiscard]] float* logit_of(Token token);
    [[nodiscard]] float largest() const { return logits_[likeliest(logits_, 1).at(0)]; }
    /// Valid until the next call.
    std::span<const float> probabilities();

    /// Only these, in this order. There must be one.
    void keep(std::span<const size_t> places);
    void keep_likeliest(size_t count) { keep(likeliest(logits_, count)); }
    void keep_from(float least_logit);

private:
    std::vector<float> logits_;
    Tokens tokens_;  ///< Empty until one is dropped, since listing a large vocabulary costs more than most stages.
    std::vector<float> probabilities_;
};

}  // namespace parrotlet
