// Learns a tokenizer from the user's text.
#pragma once

#include "engine/text/tokenizer.h"

namespace parrotlet {

enum class TokenizerKind : std::uint8_t { characters, bpe };

/// The result has at most `size` tokens: fewer when the text runs out of characters, or of pairs that repeat.
Tokenizer learn_tokenizer(const std::vector<std::string>& excerpts, TokenizerKind kind, size_t size,
                          const std::stop_token& stop = {});

}  // namespace parrotlet
