#include "engine/sample/candidates.h"

#include <algorithm>
#include <limits>

#include "gpu/cpu/kernels.h"

namespace parrotlet {
namespace {

/// Calls `take(place)` for each logit of at least `least`, which `take` may raise. It skips whole stretches by a test
/// that is vectorised.
template <class Take>
void for_those_from(std::span<const float> logits, const float& least, const Take& take) {
    constexpr size_t stretch = 64;
    for (size_t first = 0; first < logits.size(); first += stretch) {
        const std::span<const float> some = logits.subspan(first, std::min(stretch, logits.size() - first));
        unsigned passing = 0;
        for (const float logit : some) passing += logit >= least ? 1 : 0;
        for (size_t index = 0; passing != 0 && index < some.size(); ++index) {
            if (some[index] >= least) take(first + index);
        }
    }
}

}  // namespace

std::vector<size_t> likeliest(std::span<const float> logits, size_t count) {
    count = std::min(count, logits.size());
    const auto is_likelier = [&](size_t a, size_t b) { return std::pair(logits[a], b) > std::pair(logits[b], a); };
    std::vector<size_t> places;
    const auto cut = [&] {
        std::ranges::nth_element(places, places.begin() + static_cast<std::ptrdiff_t>(count - 1), is_likelier);
        places.resize(count);
    };
    float least = std::numeric_limits<float>::lowest();
    for_those_from(logits, least, [&](size_t place) {
        places.push_back(place);
        if (places.size() < 2 * count) return;
        cut();
        least = logits[places.back()];
    });
    if (places.size() > count) cut();
    std::ranges::sort(places, is_likelier);
    return places;
}

float* Candidates::logit_of(Token token) {
    const auto place =
        static_cast<size_t>(tokens_.empty() ? token : std::ranges::find(tokens_, token) - tokens_.begin());
    return place < size() ? &logits_[place] : nullptr;
}

std::span<const float> Candidates::probabilities() {
    probabilities_.resize(size());
    gpu::cpu::softmax(logits_, probabilities_.data());
    return probabilities_;
}

void Candidates::keep(std::span<const size_t> places) {
    std::vector<float> logits(places.size());
    Tokens tokens(places.size());
    for (size_t index = 0; index < places.size(); ++index) {
        logits[index] = logits_[places[index]];
        tokens[index] = token(places[index]);
    }
    logits_ = std::move(logits);
    tokens_ = std::move(tokens);
}

void Candidates::keep_from(float least_logit) {
    std::vector<size_t> places;
    for_those_from(logits_, least_logit, [&](size_t place) { places.push_back(place); });
    keep(places);
}

}  // namespace parrotlet
