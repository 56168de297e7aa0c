// Byte-level BPE tokenizers as tokenizer.json, the format of Hugging Face's tokenizers library.
#pragma once

#include <filesystem>

#include "engine/text/vocabulary.h"

namespace parrotlet {

void write_hf_tokenizer(const std::filesystem::path& path, const Vocabulary& vocabulary);

/// Refuses, by name, any part that we do not implement. The file does not say which tokens end a reply.
Vocabulary read_hf_tokenizer(const std::filesystem::path& path);

}  // namespace parrotlet
