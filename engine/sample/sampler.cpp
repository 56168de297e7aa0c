#include "engine/sample/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

}  // namespace

Token draw_token(std::span<const float> logits, const Sampling& sampling, Random& random) {
    if (!std::ranges::all_of(logits, [](float logit) { return logit < INFINITY; })) {
        fail("the model's predictions are not finite numbers; in f16, try --precision f32");
    }
    if (sampling.temperature == 0) return static_cast<Token>(std::ranges::max_element(logits) - logits.begin());

    Tokens candidates(logits.size());
    std::iota(candidates.begin(), candidates.end(), 0);
    const size_t kept = sampling.top_k == 0 ? logits.size() : std::min(sampling.top_k, logits.size());
    std::ranges::partial_sort(candidates, candidates.begin() + static_cast<std::ptrdiff_t>(kept),
                              [&](Token a, Token b) { return std::pair(logits[a], b) > std::pair(logits[b], a); });
    candidates.resize(kept);
    if (sampling.top_p < 1) candidates.resize(count_to_reach(sampling.top_p, candidates, logits, 1));
    return candidates[count_to_reach(random.uniform(), candidates, logits, sampling.temperature) - 1];
}

}  // namespace parrotlet
