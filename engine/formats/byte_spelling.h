// How tokenizer.json and GGUF both spell a byte-level vocabulary: each byte as a visible character.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <unordered_map>

#include "engine/text/vocabulary.h"

namespace parrotlet {

/// Each token's name. An unused one gets a name that no other has.
std::vector<std::string> spellings_of(const Vocabulary& vocabulary);

/// The bytes that a normal token's name stands for.
std::string bytes_spelt(std::string_view name);

/// From a list whose entries are each two names, or one string with a space between them.
std::vector<Merge> parse_merges(const nlohmann::json& list, const std::unordered_map<std::string, Token>& ids);

}  // namespace parrotlet
