// The stages that go by the candidates alone.
#include "engine/sample/stages.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace parrotlet {
namespace {

/// The shortest start of `places` that has `share` of the probability, or all of them.
std::span<const size_t> start_with(double share, std::span<const size_t> places, std::span<const float> probabilities) {
    for (size_t index = 0; index < places.size(); ++index) {
        share -= probabilities[places[index]];
        if (share <= 0) return places.first(index + 1);
    }
    return places;
}

/// The best places by `merit` that together have `share` of the probability. Where a few are not enough, the places go
/// into buckets by merit, and only the bucket in which the share is reached is sorted.
std::vector<size_t> best_to_reach(double share, std::span<const float> merit, std::span<const float> probabilities) {
    constexpr size_t few = 128;
    const std::vector<size_t> best = likeliest(merit, few);
    if (const auto enough = start_with(share, best, probabilities); enough.size() < few)
        return {enough.begin(), enough.end()};

    constexpr float buckets = 1024;
    std::vector<std::uint16_t> bucket_of(merit.size());
    std::ranges::transform(merit, bucket_of.begin(), [top = merit[best.front()]](float each) {
        return static_cast<std::uint16_t>(std::min((top - each) * 32, buckets - 1));
    });
    std::vector<double> masses(static_cast<size_t>(buckets));
    for (size_t place = 0; place < merit.size(); ++place) masses[bucket_of[place]] += probabilities[place];
    size_t last = 0;
    for (; last + 1 < masses.size() && share > masses[last]; ++last) share -= masses[last];

    // Without a branch on each, since no predictor could learn it.
    std::vector<size_t> places(merit.size() + 1), edge;
    size_t kept = 0;
    for (size_t place = 0; place < merit.size(); ++place) {
        places[kept] = place;
        kept += bucket_of[place] < last ? 1 : 0;
        if (bucket_of[place] == last) edge.push_back(place);
    }
    places.resize(kept);
    std::ranges::stable_sort(edge, std::greater(), [&](size_t place) { return merit[place]; });
    std::ranges::copy(start_with(share, edge, probabilities), std::back_inserter(places));
    return places;
}

/// Σ weight(place), over the candidates that can be drawn. Its partial sums let the loop be vectorised.
template <class Weight>
double sum_over(std::span<const float> logits, const Weight& weight) {
    constexpr size_t stretch = 16;
    std::array<float, stretch> sums{};
    const auto add = [&](size_t place, float& sum) {
        const float own = weight(place);
        sum += logits[place] > -INFINITY ? own : 0;
    };
    size_t first = 0;
    for (; first + stretch <= logits.size(); first += stretch) {
        for (size_t lane = 0; lane < stretch; ++lane) add(first + lane, sums[lane]);
    }
    for (; first < logits.size(); ++first) add(first, sums[0]);
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// The logit that is drawn on average. Its distance below the logit of certainty is the entropy.
double expected_logit(std::span<const float> logits, std::span<const float> probabilities) {
    return sum_over(logits, [&](size_t place) { return probabilities[place] * logits[place]; });
}

void keep_typical(Candidates& candidates, double share) {
    const std::span<const float> probabilities = candidates.probabilities();
    const auto usual = static_cast<float>(expected_logit(candidates.logits(), probabilities));
    std::vector<float> closeness(candidates.size());
    std::ranges::transform(candidates.logits(), closeness.begin(),
                           [&](float logit) { return -std::abs(logit - usual); });
    candidates.keep(best_to_reach(share, closeness, probabilities));
}

void keep_within_deviations(Candidates& candidates, double deviations) {
    const std::span<const float> logits = candidates.logits();
    const float largest = candidates.largest();
    const double count = sum_over(logits, [](size_t /*place*/) { return 1.0F; });
    const auto mean = static_cast<float>(sum_over(logits, [&](size_t place) { return logits[place]; }) / count);
    const double squares =
        sum_over(logits, [&](size_t place) { return (logits[place] - mean) * (logits[place] - mean); });
    candidates.keep_from(largest - static_cast<float>(deviations * std::sqrt(squares / count)));
}

void exclude_top_choices(Candidates& candidates, double threshold) {
    const std::span<const float> probabilities = candidates.probabilities();
    const auto obvious =
        std::ranges::count_if(probabilities, [&](float each) { return each > 0 && each >= threshold; });
    if (obvious < 2) return;
    const std::vector<size_t> dropped = likeliest(candidates.logits(), static_cast<size_t>(obvious) - 1);
    for (const size_t place : dropped) candidates.logits()[place] = -INFINITY;
}

}  // namespace

void apply_temperature(Candidates& candidates, double temperature, double range, double exponent) {
    const size_t best = likeliest(candidates.logits(), 1).at(0);
    const float largest = candidates.logits()[best];
    const double count = range > 0 ? sum_over(candidates.logits(), [](size_t /*place*/) { return 1.0F; }) : 0;
    if (count > 1) {
        const std::span<const float> probabilities = candidates.probabilities();
        const double entropy =
            largest - std::log(probabilities[best]) - expected_logit(candidates.logits(), probabilities);
        const double doubt = std::max(entropy, 0.0) / std::log(count);
        temperature = std::lerp(std::max(temperature - range, 0.0), temperature + range, std::pow(doubt, exponent));
    }
    if (temperature < 1e-20) {
        candidates.keep(std::array{best});
        return;
    }
    const auto coldness = static_cast<float>(1 / temperature);
    for (float& logit : candidates.logits()) logit *= coldness;
}

Stage make_stage(StageKind kind, const Sampling& sampling, const Tokenizer& tokenizer, Random& random,
                 const Tokens& gap_ends) {
    const Sampling& s = sampling;
    const auto unless = [](bool is_off, auto apply) {
        return is_off ? Stage() : [apply](Candidates& candidates, TokenSpan /*history*/) { apply(candidates); };
    };
    switch (kind) {
        case StageKind::penalties: return penalties_stage(s);
        case StageKind::dry: return dry_stage(s, tokenizer);
        case StageKind::top_n_sigma:
            return unless(s.top_n_sigma <= 0, [n = s.top_n_sigma](Candidates& c) { keep_within_deviations(c, n); });
        case StageKind::top_k: return unless(s.top_k == 0, [k = s.top_k](Candidates& c) { c.keep_likeliest(k); });
        case StageKind::typical:
            return unless(s.typical_p >= 1, [p = s.typical_p](Candidates& c) { keep_typical(c, p); });
        case StageKind::top_p:
            return unless(s.top_p >= 1,
                          [p = s.top_p](Candidates& c) { c.keep(best_to_reach(p, c.logits(), c.probabilities())); });
        case StageKind::min_p:
            return unless(s.min_p <= 0,
                          [p = s.min_p](Candidates& c) { c.keep_from(c.largest() + static_cast<float>(std::log(p))); });
        case StageKind::xtc:
            return unless(s.xtc_probability <= 0 || s.xtc_threshold > 0.5,
                          [&random, chance = s.xtc_probability, threshold = s.xtc_threshold](Candidates& c) {
                              if (random.uniform() < chance) exclude_top_choices(c, threshold);
                          });
        case StageKind::infill: return gap_ends.empty() ? Stage() : infill_stage(tokenizer, gap_ends);
        case StageKind::temperature:
            return unless(false, [t = s.temperature, range = s.dynatemp_range, exponent = s.dynatemp_exponent](
                                     Candidates& c) { apply_temperature(c, t, range, exponent); });
    }
    return {};
}

}  // namespace parrotlet
