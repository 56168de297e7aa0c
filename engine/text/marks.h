// A run's text as tokens, and what each token is for.
#pragma once

#include "engine/text/token.h"

namespace parrotlet {

/// Stored runs depend on these values.
enum class Mark : std::uint8_t {
    scored = 0,
    given = 1,  ///< The model reads it, and is not asked to predict it.
    start = 2,  ///< Likewise, and it begins an example, which sees nothing before it.
};

struct MarkedText {
    TokenSpan tokens;
    std::span<const Mark> marks;  ///< Running text has none.
};

}  // namespace parrotlet
