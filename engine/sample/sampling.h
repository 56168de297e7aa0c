// How a reply is drawn from a model, and why it ended.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/text/token.h"

namespace parrotlet {

struct Sampling {
    size_t tokens = 200;       ///< The most that a reply may have.
    double temperature = 0.8;  ///< Zero always takes the likeliest token.
    size_t top_k = 40;         ///< Zero keeps all.
    double top_p = 0.95;
    std::optional<std::uint64_t> seed;
    std::vector<std::string> stop_strings;
    Tokens further_ends;      ///< Beside the model's own.
    bool ignore_end = false;  ///< Never draws a token that would end the reply.
};

enum class StopReason : std::uint8_t { end, length, string, cancelled };

struct ReplySpeed {
    size_t tokens_read = 0;        ///< Those of the prompt that were not in the cache.
    double seconds_to_start = 0;   ///< Until the first token was drawn.
    double tokens_per_second = 0;  ///< From then on. Zero if there was no second token.
};

struct Reply {
    std::string text;
    Tokens ids;
    StopReason stop = StopReason::cancelled;
    ReplySpeed speed;
};

}  // namespace parrotlet
