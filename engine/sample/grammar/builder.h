// Puts a Grammar together from characters and repeats, and finds its left recursion.
#pragma once

#include <optional>
#include <unordered_map>

#include "engine/sample/grammar/grammar.h"

namespace parrotlet {

using CharacterRange = std::pair<char32_t, char32_t>;  ///< Both ends belong to it.
constexpr char32_t last_character = 0x10ffff;

class GrammarBuilder {
public:
    using Symbol = Grammar::Symbol;
    using Sequence = Grammar::Sequence;

    Symbol add(Grammar::Rule rule);
    void define(Symbol symbol, Grammar::Rule rule) { grammar_.rules[symbol.index] = std::move(rule); }

    Sequence character(char32_t code);
    /// Empty if no character is left.
    std::optional<Symbol> one_of(std::vector<CharacterRange> ranges, bool negated);
    Sequence repeat(Sequence item, size_t least, std::optional<size_t> most);

    [[nodiscard]] size_t size() const { return symbols_; }
    /// The first of some rules that come round to themselves before any byte. A repeat of what may be empty does not
    /// count, since it only comes round to where it was.
    [[nodiscard]] std::optional<std::uint32_t> left_recursive_rule() const;
    Grammar finish() { return std::move(grammar_); }

private:
    Symbol bytes(std::uint8_t first, std::uint8_t last);
    void spell(CharacterRange range, Grammar::Rule& spellings);
    [[nodiscard]] std::vector<bool> can_be_empty() const;

    Grammar grammar_;
    std::unordered_map<std::bitset<256>, std::uint32_t> set_indices_;
    std::vector<bool> is_loop_;
    size_t symbols_ = 0;
};

}  // namespace parrotlet
