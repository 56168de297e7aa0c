// The built-in texts. The samples are made from the grammar in resources/stories.txt.
#pragma once

#include <cstdint>

#include "engine/text/message.h"

namespace parrotlet {

std::vector<std::string> write_stories(size_t count = 3000, std::uint64_t seed = 0);

/// Sums, and questions about a tale of two sentences.
std::vector<Messages> write_conversations(size_t count = 30'000, std::uint64_t seed = 0);

/// Paragraphs on everyday subjects. A rising loss on them shows that a fine-tuned model is forgetting.
std::string general_text();

}  // namespace parrotlet
