// Filling a gap: a model reads what comes before it and what comes after, and then writes the middle.
#pragma once

#include "engine/text/prompt.h"
#include "engine/text/tokenizer.h"

namespace parrotlet {

struct GapTokens {
    Token prefix, suffix, middle;

    /// Empty if the model has none.
    static std::optional<GapTokens> of(const Tokenizer& tokenizer);
};

/// For a run that learns to fill gaps. They come after its merges.
Tokenizer with_gap_tokens(const Tokenizer& tokenizer);

/// Every such model knows the first order. Ours also learn the second, in which the middle goes straight on from what
/// comes before it, because a small one loses the thread in the first.
enum class GapOrder : std::uint8_t { prefix_first, suffix_first };

/// Up to where the middle starts.
Tokens frame_gap(GapTokens gap, GapOrder order, TokenSpan prefix, TokenSpan suffix);

/// It keeps to `most_tokens` by dropping what is furthest from the gap. Throws if the model cannot fill one.
Prompt infill_prompt(const Tokenizer& tokenizer, const std::string& before, const std::string& after,
                     size_t most_tokens, GapOrder order);

}  // namespace parrotlet
