// The stages that discourage what the text has had already.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "engine/real.h"
#include "engine/sample/stages.h"

namespace parrotlet {
namespace {

TokenSpan latest(TokenSpan history, size_t count) {
    return history.last(std::min(count, history.size()));
}

/// For each shift, how many tokens at the start equal those that much further on. It takes linear time, since a match
/// inside an earlier one starts as long as its twin at the start.
std::vector<size_t> matches_with_start(const Tokens& tokens) {
    std::vector<size_t> lengths(tokens.size());
    for (size_t shift = 1, known_from = 0, known_to = 0; shift < tokens.size(); ++shift) {
        size_t length = shift < known_to ? std::min(lengths[shift - known_from], known_to - shift) : 0;
        while (shift + length < tokens.size() && tokens[length] == tokens[shift + length]) ++length;
        lengths[shift] = length;
        if (shift + length > known_to) known_from = shift, known_to = shift + length;
    }
    return lengths;
}

/// "Don't repeat yourself": the longer the passage that a token would go on repeating, the more it is penalised.
struct Dry {
    Sampling settings;
    const Tokenizer& tokenizer;

    void operator()(Candidates& candidates, TokenSpan history) const {
        history = latest(history, settings.dry_last_n);
        const size_t unbroken = tokens_since_a_breaker(history);
        if (unbroken < settings.dry_allowed_length) return;
        const Tokens backwards(history.rbegin(), history.rend());
        const std::vector<size_t> lengths = matches_with_start(backwards);
        std::unordered_map<Token, size_t> longest;
        for (size_t shift = 1; shift < backwards.size(); ++shift) {
            const size_t length = std::min(lengths[shift], unbroken);
            if (length >= settings.dry_allowed_length)
                longest[backwards[shift - 1]] = std::max(longest[backwards[shift - 1]], length);
        }
        for (const auto& [token, length] : longest) {
            float* logit = candidates.logit_of(token);
            if (logit == nullptr || has_a_breaker(tokenizer.bytes_of(token))) continue;
            const double penalty =
                settings.dry_multiplier * std::pow(settings.dry_base, real(length - settings.dry_allowed_length));
            *logit -= static_cast<float>(std::min(penalty, 1e15));
        }
    }

    [[nodiscard]] bool has_a_breaker(std::string_view text) const {
        return std::ranges::any_of(settings.dry_breakers, [&](const std::string& breaker) {
            return !breaker.empty() && text.find(breaker) != std::string_view::npos;
        });
    }

    [[nodiscard]] size_t tokens_since_a_breaker(TokenSpan history) const {
        size_t longest = 0;
        for (const std::string& breaker : settings.dry_breakers) longest = std::max(longest, breaker.size());
        for (size_t end = history.size(); end > 0; --end) {
            // A breaker may be spread over several tokens. This looks for one that ends in the last of them.
            std::string text = tokenizer.bytes_of(history[end - 1]);
            const size_t own = text.size();
            for (size_t at = end - 1; at > 0 && text.size() + 1 < own + longest; --at)
                text.insert(0, tokenizer.bytes_of(history[at - 1]));
            const auto ends_here = [&](const std::string& breaker) {
                const size_t found = text.rfind(breaker);
                return !breaker.empty() && found != std::string::npos && found + breaker.size() + own > text.size();
            };
            if (std::ranges::any_of(settings.dry_breakers, ends_here)) return history.size() - end;
        }
        return history.size();
    }
};

}  // namespace

Stage penalties_stage(const Sampling& sampling) {
    if (sampling.repeat_penalty == 1 && sampling.frequency_penalty == 0 && sampling.presence_penalty == 0) return {};
    return [sampling](Candidates& candidates, TokenSpan history) {
        std::unordered_map<Token, size_t> uses;
        for (const Token token : latest(history, sampling.repeat_last_n)) ++uses[token];
        for (const auto& [token, count] : uses) {
            if (float* logit = candidates.logit_of(token)) {
                const double scaled = *logit > 0 ? *logit / sampling.repeat_penalty : *logit * sampling.repeat_penalty;
                *logit =
                    static_cast<float>(scaled - real(count) * sampling.frequency_penalty - sampling.presence_penalty);
            }
        }
    };
}

Stage dry_stage(const Sampling& sampling, const Tokenizer& tokenizer) {
    return sampling.dry_multiplier == 0 ? Stage() : Dry{.settings = sampling, .tokenizer = tokenizer};
}

}  // namespace parrotlet
