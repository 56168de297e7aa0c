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

/// It keeps to `most_tokens` by dropping what is furthest from the gap. Throws if the model cannot fill one.
Prompt infill_prompt(const Tokenizer& tokenizer, const std::string& before, const std::string& after,
                     size_t most_tokens);

}  // namespace parrotlet
