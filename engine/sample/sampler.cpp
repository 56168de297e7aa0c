#include "engine/sample/sampler.h"

#include <algorithm>
#include <cmath>

#include "engine/error.h"

namespace parrotlet {
namespace {

/// How many of the candidates, likeliest first, it takes to pass `share` of their probability.
size_t count_to_reach(double share, const Tokens& candidates, std::span<const float> logits, double temperature) {
    std::vector<double> running;
    double total = 0;
    for (const Token token : candidates) {
        total += std::exp((logits[token] - logits[candidates.front()]) / temperature);
        running.push_back(total);
    }
    return static_cast<size_t>(std::ranges::lower_bound(running, share * total) - running.begin()) + 1;
}

/// Likeliest first. Nearly all tokens fall at the first comparison, with the least of those that were in the running.
Tokens likeliest(std::span<const float> logits, size_t count) {
    const auto is_likelier = [&](Token a, Token b) { return std::pair(logits[a], b) > std::pair(logits[b], a); };
    Tokens candidates;
    float least = -INFINITY;
    for (size_t token = 0; token < logits.size(); ++token) {
        if (logits[token] < least) continue;
        if (!(logits[token] < INFINITY))
            fail("the model's predictions are not finite numbers; in f16, try --precision f32");
        candidates.push_back(static_cast<Token>(token));
        if (candidates.size() < 2 * count) continue;
        std::ranges::nth_element(candidates, candidates.begin() + static_cast<std::ptrdiff_t>(count - 1), is_likelier);
        candidates.resize(count);
        least = logits[candidates.back()];
    }
    std::ranges::sort(candidates, is_likelier);
    candidates.resize(std::min(count, candidates.size()));
    return candidates;
}

}  // namespace

Token draw_token(std::span<const float> logits, const Sampling& sampling, Random& random) {
    if (sampling.temperature == 0) return likeliest(logits, 1).front();
    Tokens candidates =
        likeliest(logits, sampling.top_k == 0 ? logits.size() : std::min(sampling.top_k, logits.size()));
    if (sampling.top_p < 1) candidates.resize(count_to_reach(sampling.top_p, candidates, logits, 1));
    return candidates[count_to_reach(random.uniform(), candidates, logits, sampling.temperature) - 1];
}

}  // namespace parrotlet
