// A token's id.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace parrotlet {

using Token = std::int32_t;
using Tokens = std::vector<Token>;
using TokenSpan = std::span<const Token>;

/// A target that adds nothing to the loss.
constexpr Token unscored = -1;

}  // namespace parrotlet
