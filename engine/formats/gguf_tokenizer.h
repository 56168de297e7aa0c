// The tokenizer's keys in a GGUF file.
#pragma once

#include "engine/formats/gguf.h"
#include "engine/text/vocabulary.h"

namespace parrotlet {

Vocabulary read_gguf_tokenizer(const nlohmann::json& values);

/// Throws if llama.cpp has no splitter like this vocabulary's.
GgufValues gguf_tokenizer_values(const Vocabulary& vocabulary);

}  // namespace parrotlet
