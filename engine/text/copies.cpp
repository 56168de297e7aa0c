#include "engine/text/copies.h"

#include <algorithm>
#include <unordered_map>

#include "engine/error.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

struct Match {
    size_t source = 0;  ///< In the corpus.
    size_t length = 0;  ///< In tokens.
};

/// Of the latest `span` tokens, since each earlier one has been shifted out.
class RollingHash {
public:
    explicit RollingHash(size_t span) : shift_(64 / span) {}
    std::uint64_t add(Token token) {
        return hash_ = (hash_ << shift_) + static_cast<std::uint64_t>(token + 1) * 0x9e3779b97f4a7c15;
    }

private:
    size_t shift_;
    std::uint64_t hash_ = 0;
};

/// For each token of the text, the longest match that starts there and could not start earlier.
std::vector<Match> longest_matches(TokenSpan text, TokenSpan corpus, size_t span, const std::stop_token& stop) {
    // Nearly every place in the corpus is ruled out by one look in a table that fits the cache.
    std::vector<std::uint8_t> is_wanted(1 << 18);
    const auto slot = [](std::uint64_t hash) { return hash * 0xff51afd7ed558ccd >> 46U; };
    std::unordered_map<std::uint64_t, std::vector<size_t>> ends;
    RollingHash rolling(span);
    for (size_t at = 0; at < text.size(); ++at) {
        const std::uint64_t hash = rolling.add(text[at]);
        is_wanted[slot(hash)] = 1;
        constexpr size_t most_repeats = 8;  // Of a text that loops, which would cost each of them at every match.
        if (at + 1 >= span && ends[hash].size() < most_repeats) ends[hash].push_back(at + 1);
    }

    std::vector<Match> longest(text.size());
    for (size_t at = 0; at < corpus.size(); ++at) {
        const std::uint64_t hash = rolling.add(corpus[at]);
        if (is_wanted[slot(hash)] == 0 || at + 1 < span) continue;
        const auto found = ends.find(hash);
        if (found == ends.end()) continue;
        throw_if_cancelled(stop);
        for (const size_t end : found->second) {
            const size_t start = end - span, source = at + 1 - span;
            if (start > 0 && source > 0 && text[start - 1] == corpus[source - 1]) continue;
            const auto length =
                static_cast<size_t>(std::ranges::mismatch(text.subspan(start), corpus.subspan(source)).in1 -
                                    text.begin()) -
                start;
            if (length > longest[start].length) longest[start] = {.source = source, .length = length};
        }
    }
    return longest;
}

std::string spell(TokenSpan tokens, const Tokenizer& tokenizer) {
    std::string text;
    for (const Token token : tokens) text += tokenizer.bytes_of(token);
    return repair_utf8(text);
}

/// Counts through the corpus once, from one copy's source to the next.
void locate(std::vector<std::pair<size_t, Copy*>> sources, MarkedText corpus, const Tokenizer& tokenizer) {
    const Token end = tokenizer.end_of_document();
    std::vector<std::uint32_t> line_ends(tokenizer.size());
    for (size_t token = 0; token < line_ends.size(); ++token)
        line_ends[token] =
            static_cast<std::uint32_t>(std::ranges::count(tokenizer.bytes_of(static_cast<Token>(token)), '\n'));
    std::ranges::sort(sources);
    size_t at = 0, document = 0, line = 1;
    for (const auto& [source, copy] : sources) {
        for (; at < source; ++at) {
            line += line_ends[corpus.tokens[at]];
            if (corpus.marks.empty() ? corpus.tokens[at] == end : corpus.marks[at] == Mark::start) ++document, line = 1;
        }
        copy->document = std::max<size_t>(document, 1);
        copy->line = line;
    }
}

}  // namespace

std::vector<Copy> find_copies(const std::string& text, MarkedText marked, const Tokenizer& tokenizer,
                              const std::stop_token& stop) {
    const TokenSpan corpus = marked.tokens;
    const Tokens tokens = tokenizer.encode(text);
    if (text.size() < shortest_copy) return {};
    std::vector<size_t> offsets{0};
    for (const Token token : tokens) offsets.push_back(offsets.back() + tokenizer.bytes_of(token).size());
    // The most tokens that every copy has, as a divisor of the hash's 64 bits.
    size_t span = 16;
    for (size_t first = 0; first + 1 < offsets.size(); ++first) {
        while (span > 2 && first + span - 1 < offsets.size() &&
               offsets[first + span - 1] - offsets[first] >= shortest_copy)
            span /= 2;
    }

    const std::vector<Match> longest = longest_matches(tokens, corpus, span, stop);
    std::vector<Copy> copies;
    copies.reserve(tokens.size());
    std::vector<std::pair<size_t, Copy*>> sources;
    for (size_t start = 0, covered = 0; start < tokens.size(); ++start) {
        const size_t end = start + longest[start].length;
        if (end <= covered || offsets[end] - offsets[start] < shortest_copy) continue;
        const size_t first = std::max(start, std::exchange(covered, end));
        const size_t source = longest[start].source + first - start;
        const size_t around = 60 * tokens.size() / text.size() + 1;
        const TokenSpan after = corpus.subspan(source + end - first);
        copies.push_back({.begin = character_start(text, offsets[first]),
                          .end = character_start(text, offsets[end]),
                          .before = spell(corpus.first(source).last(std::min(source, around)), tokenizer),
                          .after = spell(after.first(std::min(after.size(), around)), tokenizer)});
        sources.emplace_back(source, &copies.back());
    }
    locate(std::move(sources), marked, tokenizer);
    return copies;
}

}  // namespace parrotlet
