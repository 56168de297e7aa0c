// Finds the stretches of a text that stand word for word in a corpus, in one pass over that.
#pragma once

#include <stop_token>

#include "engine/text/marks.h"
#include "engine/text/tokenizer.h"

namespace parrotlet {

/// Anything shorter is a turn of phrase, which any text of the kind would have.
constexpr size_t shortest_copy = 32;

struct Copy {
    size_t begin = 0, end = 0;  ///< In the bytes of the text.
    size_t document = 0;        ///< Counting from one.
    size_t line = 0;            ///< Likewise, within the document.
    std::string before, after;  ///< What surrounds it there.
};

/// The longest ones, in order, and without overlaps.
std::vector<Copy> find_copies(const std::string& text, MarkedText marked, const Tokenizer& tokenizer,
                              const std::stop_token& stop = {});

}  // namespace parrotlet
