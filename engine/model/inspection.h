// What a model did with a text, layer by layer, as plain values that can cross threads.
#pragma once

#include <string>
#include <vector>

#include "engine/text/token.h"

namespace parrotlet {

struct Inspection {
    static constexpr size_t most_tokens = 128;

    /// What the head would make of a layer's output at one token.
    struct Guess {
        Token token = 0;
        std::string text;
        float chance = 0;
        float chance_of_next = 0;  ///< Of the token that does come next. Zero at the end.
    };

    struct Layer {
        /// For each head, [query, key]. A row lacks what its head's sink took.
        std::vector<std::vector<float>> attention;
        std::vector<Guess> guesses;
        std::vector<std::int32_t> experts;  ///< [token, choice], the best first. Likewise their shares.
        std::vector<float> shares;
    };

    Tokens ids;
    std::vector<std::string> texts;  ///< Of each token.
    bool is_cut = false;             ///< The text has more tokens than these.
    std::vector<Layer> layers;
};

}  // namespace parrotlet
