// The stages of the sampler. Each has the meaning of llama.cpp's of that name, and leaves at least one candidate.
#pragma once

#include <functional>
#include <memory>

#include "engine/random.h"
#include "engine/sample/candidates.h"
#include "engine/sample/sampling.h"
#include "engine/text/tokenizer.h"

namespace parrotlet {

/// `history` is the prompt and the reply so far.
using Stage = std::function<void(Candidates& candidates, TokenSpan history)>;

/// Empty where the settings turn it off. It refers to the tokenizer and to `random`.
/// `gap_ends` are the tokens that end a gap, if one is being filled.
Stage make_stage(StageKind kind, const Sampling& sampling, const Tokenizer& tokenizer, Random& random,
                 const Tokens& gap_ends);

/// Dynamic where `range` is above zero.
void apply_temperature(Candidates& candidates, double temperature, double range = 0, double exponent = 1);

// repetition.cpp
Stage penalties_stage(const Sampling& sampling);
Stage dry_stage(const Sampling& sampling, const Tokenizer& tokenizer);

// infill.cpp
/// For filling a gap: it pools candidates of which one starts the other, drops the unlikely, and ends when in doubt.
Stage infill_stage(const Tokenizer& tokenizer, Tokens ends);

}  // namespace parrotlet
