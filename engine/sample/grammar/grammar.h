// A context-free grammar over bytes. Characters are spelt out in UTF-8, so a token may end in the middle of one.
#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

namespace parrotlet {

struct Grammar {
    /// One of the rules, or one byte from one of the sets.
    struct Symbol {
        bool is_rule = false;
        std::uint32_t index = 0;
    };
    using Sequence = std::vector<Symbol>;
    using Rule = std::vector<Sequence>;  ///< Its alternatives.

    std::vector<Rule> rules;  ///< The first is the root. None is left-recursive.
    std::vector<std::bitset<256>> byte_sets;
};

/// From llama.cpp's GBNF. Throws, with the line and the column, on a syntax error, a missing rule or left recursion.
Grammar parse_gbnf(std::string_view text);

}  // namespace parrotlet
