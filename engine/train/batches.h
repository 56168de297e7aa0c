// Cuts a run's tokens into batches.
#pragma once

#include "engine/random.h"
#include "engine/text/infill.h"

namespace parrotlet {

/// Sequences one after another. Each input's target is the token that follows it.
struct Batch {
    Tokens inputs;
    Tokens targets;
    std::vector<std::int32_t> starts;  ///< Where in its sequence each input's text begins.
    size_t padding = 0;                ///< Inputs that only fill up packed sequences.

    /// Adds a sequence of `length`: as much of `text` as fits, then unscored padding.
    void add(TokenSpan text, size_t length);
    /// Adds all of `text`, in consecutive sequences.
    Batch& add_windows(TokenSpan text, size_t length);
    /// Up to `count` of its tokens.
    [[nodiscard]] Batch part(size_t first, size_t count) const;
};

/// Fills `order` with the numbers from zero.
void put_in_random_order(std::vector<std::uint32_t>& order, Random& random);

/// BPE dropout: takes each token apart into the two that it was merged from, with probability `rate`, and so on down.
/// The model then meets a text in other spellings at each pass. A sequence keeps its length, and so loses its end.
Batch with_merges_undone(const Batch& batch, size_t length, const Tokenizer& tokenizer, double rate, Random random);

/// Half the sequences become examples of filling a gap: a stretch of text without its middle, then that, then an end.
/// Prompts are often short, so the stretches are of any length, and several can share a sequence.
Batch with_gaps(const Batch& batch, size_t length, GapTokens gap, Random random);

/// Each pass over the text cuts it into windows at a new offset, and takes them in a new order.
/// A batch depends only on the seed and its step.
class ShuffledWindows {
public:
    /// `text` is longer than `length`.
    ShuffledWindows(TokenSpan text, size_t length, std::uint64_t seed);

    Batch batch(size_t step, size_t sequences);

private:
    void shuffle(size_t pass);

    TokenSpan text_;
    size_t length_;
    std::uint64_t seed_;
    size_t pass_ = 0;
    size_t offset_ = 0;
    std::vector<std::uint32_t> order_;
};

}  // namespace parrotlet
