#include "engine/sample/grammar/builder.h"

#include <unicode/utf8.h>

#include <algorithm>

namespace parrotlet {
namespace {

std::vector<std::uint8_t> utf8_of(char32_t code) {
    std::vector<std::uint8_t> bytes(U8_MAX_LENGTH);
    size_t length = 0;
    U8_APPEND_UNSAFE(bytes, length, code);
    bytes.resize(length);
    return bytes;
}

/// The last character of a first part, unless each byte of the range's characters runs over a range of its own.
std::optional<char32_t> cut_in(CharacterRange range) {
    const auto [first, last] = range;
    for (const char32_t longest : {0x7f, 0x7ff, 0xffff}) {
        if (first <= longest && last > longest) return longest;
    }
    for (char32_t tail = 0x3f; last > 0x7f && (first | tail) != (last | tail); tail = tail << 6U | 0x3fU) {
        if ((first & tail) != 0) return first | tail;
        if ((last & tail) != tail) return (last & ~tail) - 1;
    }
    return {};
}

std::vector<CharacterRange> complement(std::vector<CharacterRange> ranges) {
    std::ranges::sort(ranges);
    std::vector<CharacterRange> others;
    char32_t next = 0;
    for (const auto& [first, last] : ranges) {
        if (first > next) others.emplace_back(next, first - 1);
        next = std::max<char32_t>(next, last + 1);
    }
    if (next <= last_character) others.emplace_back(next, last_character);
    return others;
}

}  // namespace

Grammar::Symbol GrammarBuilder::add(Grammar::Rule rule) {
    for (const Sequence& sequence : rule) symbols_ += sequence.size() + 1;
    grammar_.rules.push_back(std::move(rule));
    is_loop_.push_back(false);
    return {.is_rule = true, .index = static_cast<std::uint32_t>(grammar_.rules.size() - 1)};
}

Grammar::Symbol GrammarBuilder::bytes(std::uint8_t first, std::uint8_t last) {
    const std::bitset<256> set = ~std::bitset<256>() >> (255U - last + first) << first;
    const auto [entry, is_new] = set_indices_.emplace(set, grammar_.byte_sets.size());
    if (is_new) grammar_.byte_sets.push_back(set);
    return {.index = entry->second};
}

Grammar::Sequence GrammarBuilder::character(char32_t code) {
    Sequence sequence;
    for (const std::uint8_t byte : utf8_of(code)) sequence.push_back(bytes(byte, byte));
    return sequence;
}

void GrammarBuilder::spell(CharacterRange range, Grammar::Rule& spellings) {
    for (std::vector<CharacterRange> waiting{range}; !waiting.empty();) {
        const CharacterRange part = waiting.back();
        waiting.pop_back();
        if (const std::optional<char32_t> cut = cut_in(part)) {
            waiting.insert(waiting.end(), {{part.first, *cut}, {*cut + 1, part.second}});
            continue;
        }
        std::ranges::transform(utf8_of(part.first), utf8_of(part.second), std::back_inserter(spellings.emplace_back()),
                               [this](std::uint8_t first, std::uint8_t last) { return bytes(first, last); });
    }
}

std::optional<Grammar::Symbol> GrammarBuilder::one_of(std::vector<CharacterRange> ranges, bool negated) {
    std::vector<CharacterRange> excluded = negated ? std::move(ranges) : complement(std::move(ranges));
    excluded.emplace_back(0xd800, 0xdfff);  // UTF-8 has no halves of UTF-16 pairs.
    Grammar::Rule spellings;
    for (const CharacterRange& range : complement(excluded)) spell(range, spellings);
    return spellings.empty() ? std::nullopt : std::optional(add(std::move(spellings)));
}

Grammar::Sequence GrammarBuilder::repeat(Sequence item, size_t least, std::optional<size_t> most) {
    const Symbol one = item.size() == 1 ? item.front() : add({std::move(item)});
    Sequence sequence(least, one);
    symbols_ += least;
    if (!most) {
        const Symbol loop = sequence.emplace_back(add({}));
        define(loop, {{one, loop}, {}});
        is_loop_[loop.index] = true;
    } else if (*most > least) {
        // Each optional one lies within the one before, so that there is one way to read any number of them.
        Symbol rest = add({{one}, {}});
        for (size_t count = least + 1; count < *most; ++count) rest = add({{one, rest}, {}});
        sequence.push_back(rest);
    }
    return sequence;
}

std::vector<bool> GrammarBuilder::can_be_empty() const {
    // A sequence waits for each of its symbols. A byte never comes.
    struct Waiting {
        std::uint32_t rule;
        size_t symbols;
    };
    std::vector<Waiting> sequences;
    std::vector<std::vector<size_t>> users(grammar_.rules.size());
    std::vector<std::uint32_t> found;
    for (std::uint32_t rule = 0; rule < grammar_.rules.size(); ++rule) {
        for (const Sequence& sequence : grammar_.rules[rule]) {
            for (const Symbol symbol : sequence) {
                if (symbol.is_rule) users[symbol.index].push_back(sequences.size());
            }
            sequences.push_back({.rule = rule, .symbols = sequence.size()});
            if (sequence.empty()) found.push_back(rule);
        }
    }
    std::vector<bool> empty(grammar_.rules.size());
    while (!found.empty()) {
        const std::uint32_t rule = found.back();
        found.pop_back();
        if (empty[rule]) continue;
        empty[rule] = true;
        for (const size_t user : users[rule]) {
            if (--sequences[user].symbols == 0) found.push_back(sequences[user].rule);
        }
    }
    return empty;
}

std::optional<std::uint32_t> GrammarBuilder::left_recursive_rule() const {
    const std::vector<bool> empty = can_be_empty();
    std::vector<std::vector<std::uint32_t>> openers(grammar_.rules.size());
    for (std::uint32_t rule = 0; rule < openers.size(); ++rule) {
        for (const Sequence& sequence : grammar_.rules[rule]) {
            for (const Symbol symbol : sequence) {
                if (symbol.is_rule && (symbol.index != rule || !is_loop_[rule])) openers[rule].push_back(symbol.index);
                if (!symbol.is_rule || !empty[symbol.index]) break;
            }
        }
    }
    // Depth first, using up each rule's openers, so that a rule that is met again is left at once.
    std::vector<bool> is_on_path(openers.size());
    for (std::uint32_t start = 0; start < openers.size(); ++start) {
        for (std::vector path{start}; !path.empty();) {
            std::vector<std::uint32_t>& left = openers[path.back()];
            is_on_path[path.back()] = !left.empty();
            if (left.empty()) {
                path.pop_back();
            } else if (is_on_path[left.back()]) {
                return *std::min_element(std::ranges::find(path, left.back()), path.end());
            } else {
                path.push_back(left.back());
                left.pop_back();
            }
        }
    }
    return {};
}

}  // namespace parrotlet
