// Our tokenizers as tokenizer.json, the format of Hugging Face's tokenizers library.
#pragma once

#include <filesystem>

#include "engine/text/tokenizer.h"

namespace parrotlet {

void write_hf_tokenizer(const std::filesystem::path& path, const Tokenizer& tokenizer);

/// Reads what `write_hf_tokenizer` wrote.
Tokenizer read_hf_tokenizer(const std::filesystem::path& path);

}  // namespace parrotlet
