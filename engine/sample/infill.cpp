// The stage for filling a gap, where a wrong guess costs more than a short one.
#include <algorithm>
#include <utility>

#include "engine/real.h"
#include "engine/sample/stages.h"

namespace parrotlet {
namespace {

/// Where one candidate starts another, the likelier takes the probability of both.
void pool_prefixes(const Candidates& candidates, const Tokenizer& tokenizer, std::vector<double>& shares) {
    for (size_t start = 0; start < shares.size(); ++start) {
        const std::string& prefix = tokenizer.bytes_of(candidates.token(start));
        for (size_t other = 0; other < shares.size() && shares[start] > 0 && !prefix.empty(); ++other) {
            if (other == start || shares[other] == 0 ||
                !tokenizer.bytes_of(candidates.token(other)).starts_with(prefix))
                continue;
            const auto [winner, loser] =
                shares[other] > shares[start] ? std::pair(other, start) : std::pair(start, other);
            shares[winner] += std::exchange(shares[loser], 0);
        }
    }
}

}  // namespace

Stage infill_stage(const Tokenizer& tokenizer, Tokens ends) {
    return
        [&tokenizer, ends = std::move(ends), has_begun = false](Candidates& candidates, TokenSpan /*history*/) mutable {
            const bool is_first = !std::exchange(has_begun, true);
            candidates.keep_likeliest(256);  // Pooling compares each with each.
            const std::span<const float> probabilities = candidates.probabilities();
            std::vector<double> shares(probabilities.begin(), probabilities.end());
            std::vector<size_t> endings, texts;
            double ending_share = 0;
            for (size_t place = 0; place < shares.size(); ++place) {
                const bool is_end = std::ranges::count(ends, candidates.token(place)) != 0;
                (is_end ? endings : texts).push_back(place);
                if (is_end) ending_share += shares[place];
            }
            // It ends once that has a third of the probability of an average candidate.
            if (3 * ending_share * real(shares.size()) > 1 - ending_share) {
                candidates.keep(endings);
                return;
            }

            pool_prefixes(candidates, tokenizer, shares);
            std::erase_if(texts, [&](size_t place) { return shares[place] < 0.2; });
            if (texts.empty()) {
                if (!is_first) candidates = Candidates::only(ends.front());
                return;
            }
            double total = ending_share;
            for (const size_t place : texts) total += shares[place];
            const double least = total / real(texts.size() + 1);
            std::erase_if(texts, [&](size_t place) { return shares[place] < least; });
            texts.insert(texts.end(), endings.begin(), endings.end());
            candidates.keep(texts);
        };
}

}  // namespace parrotlet
