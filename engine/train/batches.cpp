#include "engine/train/batches.h"

#include <algorithm>

#include "engine/random.h"

namespace parrotlet {

void Batch::add(TokenSpan text, size_t length) {
    for (size_t at = 0; at < length; ++at) {
        const bool scored = at + 1 < text.size();
        inputs.push_back(scored ? text[at] : 0);
        targets.push_back(scored ? text[at + 1] : unscored);
    }
    starts.resize(inputs.size(), 0);
}

Batch& Batch::add_windows(TokenSpan text, size_t length) {
    for (size_t start = 0; start + 1 < text.size(); start += length) add(text.subspan(start), length);
    return *this;
}

Batch Batch::part(size_t first, size_t count) const {
    const auto cut = [&](TokenSpan all) {
        const TokenSpan own = all.subspan(first, std::min(count, all.size() - first));
        return Tokens(own.begin(), own.end());
    };
    return {.inputs = cut(inputs), .targets = cut(targets), .starts = cut(starts)};
}

// Fisher and Yates, spelled out because std::shuffle differs between standard libraries.
void put_in_random_order(std::vector<std::uint32_t>& order, Random& random) {
    for (std::uint32_t index = 0; index < order.size(); ++index) {
        order[index] = index;
        std::swap(order[index], order[random.below(index + 1)]);
    }
}

Batch with_merges_undone(const Batch& batch, size_t length, const Tokenizer& tokenizer, double rate, Random random) {
    Batch respelt;
    for (size_t start = 0; start < batch.inputs.size(); start += length) {
        const TokenSpan targets = TokenSpan(batch.targets).subspan(start, length);
        Tokens waiting(targets.rbegin(), targets.rend());
        waiting.push_back(batch.inputs[start]);
        Tokens spelling;
        while (spelling.size() <= length) {
            const Token token = waiting.back();
            waiting.pop_back();
            if (std::cmp_greater_equal(token, Tokenizer::base_size) && random.uniform() < rate) {
                const auto [first, second] = tokenizer.merges()[token - Tokenizer::base_size];
                waiting.insert(waiting.end(), {second, first});
            } else {
                spelling.push_back(token);
            }
        }
        respelt.add(spelling, length);
    }
    return respelt;
}

Batch with_gaps(const Batch& batch, size_t length, GapTokens gap, Random random) {
    constexpr size_t markers = 4;
    Batch changed;
    for (size_t start = 0; start < batch.inputs.size(); start += length) {
        Tokens text{batch.inputs[start]};
        std::ranges::copy(TokenSpan(batch.targets).subspan(start, length), std::back_inserter(text));
        Tokens examples;
        const bool has_gaps = random.uniform() < 0.5;
        for (TokenSpan rest = text; has_gaps && examples.size() <= length;) {
            const size_t size = 1 + random.below(std::min(rest.size(), length - markers));
            // Most gaps that people leave are short.
            const size_t middle = random.below(1 + random.below(size + 1));
            const size_t before = random.below(size - middle + 1);
            const GapOrder order = random.uniform() < 0.5 ? GapOrder::prefix_first : GapOrder::suffix_first;
            std::ranges::copy(frame_gap(gap, order, rest.first(before), rest.first(size).subspan(before + middle)),
                              std::back_inserter(examples));
            std::ranges::copy(rest.subspan(before, middle), std::back_inserter(examples));
            examples.push_back(Tokenizer::end_of_text);
            rest = rest.subspan(size);
        }
        changed.add(has_gaps ? examples : text, length);
    }
    return changed;
}

// Leaving out one window's worth gives the offset a whole window to range over.
ShuffledWindows::ShuffledWindows(TokenSpan text, size_t length, std::uint64_t seed)
    : text_(text), length_(length), seed_(seed), order_(std::max<size_t>((text.size() - length) / length, 1)) {
    shuffle(0);
}

Batch ShuffledWindows::batch(size_t step, size_t sequences) {
    Batch batch;
    for (size_t index = step * sequences; index < (step + 1) * sequences; ++index) {
        if (index / order_.size() != pass_) shuffle(index / order_.size());
        batch.add(text_.subspan(offset_ + order_[index % order_.size()] * length_), length_);
    }
    return batch;
}

void ShuffledWindows::shuffle(size_t pass) {
    pass_ = pass;
    Random random(seed_, Purpose::data_order, pass);
    offset_ = random.below(text_.size() - order_.size() * length_);
    put_in_random_order(order_, random);
}

}  // namespace parrotlet
