#include "engine/sample/sampler.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "engine/error.h"
#include "engine/real.h"
#include "engine/sample/grammar/json_schema.h"

namespace parrotlet {

Sampler::Sampler(const Sampling& sampling, const Tokenizer& tokenizer, const Prompt& prompt)
    : sampling_(sampling),
      vocabulary_(tokenizer.size()),
      random_(sampling.seed.value_or(std::random_device()()), Purpose::sampling),
      ends_(tokenizer.vocabulary().ends),
      history_(prompt.tokens),
      most_surprise_(2 * sampling.mirostat_tau) {
    std::ranges::copy(prompt.further_ends, std::back_inserter(ends_));
    if (sampling.ignore_end) never_drawn_ = ends_;
    for (size_t id = 0; id < vocabulary_; ++id) {
        if (tokenizer.vocabulary().entries[id].kind == Vocabulary::Kind::unused)
            never_drawn_.push_back(static_cast<Token>(id));
    }
    for (const auto& [token, bias] : sampling.logit_bias) {
        if (std::cmp_greater_equal(token, vocabulary_))
            fail("there is no token {} to bias; the model has {}", token, vocabulary_);
    }
    if (!sampling.grammar.empty() || !sampling.json_schema.empty())
        constraint_.emplace(
            parse_gbnf(sampling.grammar.empty() ? gbnf_for_schema(sampling.json_schema) : sampling.grammar), tokenizer,
            ends_);

    // A grammar decides for itself where the reply ends.
    const bool fills_a_gap = prompt.has_gap && !constraint_ && !sampling.ignore_end;
    if (fills_a_gap) not_at_first_ = ends_;
    for (const StageKind kind : sampling.mirostat == 0 ? sampling.stages : std::vector<StageKind>()) {
        if (Stage stage = make_stage(kind, sampling, tokenizer, random_, not_at_first_))
            stages_.push_back(std::move(stage));
    }
}

Candidates Sampler::narrow(std::vector<float> logits) {
    unsigned faulty = 0;  // Counted, since a loop that can end early is not vectorised.
    for (const float logit : logits) faulty += logit < INFINITY ? 0 : 1;
    if (faulty != 0) refuse_predictions();

    for (const Token token : never_drawn_) logits[token] = -INFINITY;
    for (const Token token : not_at_first_) logits[token] = -INFINITY;
    for (const auto& [token, bias] : sampling_.logit_bias) logits[token] += bias;
    if (constraint_) constraint_->mask(logits);
    if (std::ranges::all_of(logits, [](float logit) { return logit == -INFINITY; }))
        fail("{} leaves the model no token to write", constraint_ ? "the grammar" : "the bias");

    Candidates candidates(std::move(logits));
    for (const Stage& stage : stages_) stage(candidates, history_);
    if (sampling_.mirostat != 0) narrow_by_mirostat(candidates);
    return candidates;
}

void Sampler::narrow_by_mirostat(Candidates& candidates) const {
    apply_temperature(candidates, sampling_.temperature);
    const std::span<const float> logits = candidates.logits();
    const std::vector<size_t> best = likeliest(logits, sampling_.mirostat == 1 ? 100 : 1);
    if (sampling_.mirostat == 2) {
        const double spare = most_surprise_ * std::numbers::ln2 + std::log(candidates.probabilities()[best[0]]);
        candidates.keep_from(logits[best[0]] - static_cast<float>(std::max(spare, 0.0)));
        return;
    }
    // Fits Zipf's exponent to the likeliest, and keeps as many as would give that surprise under his law.
    double products = 0;
    double squares = 0;
    for (size_t rank = 1; rank < best.size(); ++rank) {
        const double step = std::log(real(rank + 1) / real(rank));
        products += step * (logits[best[rank - 1]] - logits[best[rank]]);
        squares += step * step;
    }
    const double excess = products / squares - 1;
    const double count =
        std::pow(excess * std::exp2(most_surprise_) / (1 - std::pow(real(vocabulary_), -excess)), 1 / (1 + excess));
    candidates.keep_likeliest(count >= 1 ? static_cast<size_t>(std::min(count, real(vocabulary_))) : 1);
}

Token Sampler::draw(Candidates candidates) {
    const std::span<const float> probabilities = candidates.probabilities();
    size_t drawn = 0;
    double left = random_.uniform();
    for (size_t place = 0; place < probabilities.size() && left >= 0; ++place) {
        if (probabilities[place] > 0) drawn = place;
        left -= probabilities[place];
    }
    most_surprise_ -= sampling_.mirostat_eta * (-std::log2(probabilities[drawn]) - sampling_.mirostat_tau);
    return candidates.token(drawn);
}

void Sampler::accept(Token token) {
    history_.push_back(token);
    not_at_first_.clear();
    if (constraint_) constraint_->accept(token);
}

}  // namespace parrotlet
