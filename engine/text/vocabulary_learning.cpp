#include "engine/text/vocabulary_learning.h"

#include <algorithm>
#include <queue>
#include <unordered_set>

#include "engine/error.h"
#include "engine/text/splitter.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

using Counts = std::unordered_map<std::string_view, std::int64_t>;

Tokenizer learn_characters(const std::vector<std::string>& excerpts, size_t size) {
    Counts counts;
    for (const std::string_view text : excerpts) {
        for (size_t end = text.size(), start = 0; end > 0; end = start) {
            start = character_start(text, end - 1);
            if (end - start > 1) ++counts[text.substr(start, end - start)];
        }
    }
    std::vector<std::pair<std::int64_t, std::string_view>> commonest_first;
    for (const auto& [character, count] : counts) commonest_first.emplace_back(-count, character);
    std::ranges::sort(commonest_first);

    Tokenizer tokenizer;
    std::unordered_map<std::string_view, Token> prefixes;
    for (const auto& [count, character] : commonest_first) {
        Token token = static_cast<unsigned char>(character.front());
        for (size_t length = 2; length <= character.size() && tokenizer.size() < size; ++length) {
            const auto [prefix, is_new] = prefixes.try_emplace(character.substr(0, length));
            if (is_new) prefix->second = tokenizer.add({token, static_cast<unsigned char>(character[length - 1])});
            token = prefix->second;
        }
    }
    return tokenizer;
}

/// Joins the commonest pair of neighbours, again and again, revisiting only the words that have that pair.
class PairMerger {
public:
    explicit PairMerger(const Counts& pieces) {
        for (const auto& [piece, count] : pieces) {
            Word word{.count = count};
            for (const char byte : piece) word.tokens.push_back(static_cast<unsigned char>(byte));
            for (size_t at = 1; at < piece.size(); ++at)
                count_pair({word.tokens[at - 1], word.tokens[at]}, count, words_.size());
            words_.push_back(std::move(word));
        }
    }

    Tokenizer learn(size_t size, const std::stop_token& stop) {
        Tokenizer tokenizer;
        std::unordered_set<std::string> spellings;  // Two merges can spell the same token, which no export allows.
        while (tokenizer.size() < size) {
            throw_if_cancelled(stop);
            for (const Merge& pair : std::exchange(new_pairs_, {})) enqueue(pair);
            if (queue_.empty()) break;
            const auto [negated_count, pair] = queue_.top();
            queue_.pop();
            if (-negated_count != pairs_[key_of(pair)].count) {
                enqueue(pair);
            } else if (spellings.insert(tokenizer.bytes_of(pair.first) + tokenizer.bytes_of(pair.second)).second) {
                const Token joined = tokenizer.add(pair);
                for (const size_t word : std::exchange(pairs_[key_of(pair)].words, {})) join(word, pair, joined);
            }
        }
        return tokenizer;
    }

private:
    struct Word {
        std::int64_t count;
        Tokens tokens;
    };
    struct Occurrences {
        std::int64_t count = 0;
        std::vector<size_t> words;
    };

    void count_pair(Merge pair, std::int64_t change, size_t word) {
        Occurrences& occurrences = pairs_[key_of(pair)];
        occurrences.count += change;
        if (change < 0) return;
        if (occurrences.words.empty()) new_pairs_.push_back(pair);
        if (occurrences.words.empty() || occurrences.words.back() != word) occurrences.words.push_back(word);
    }

    void enqueue(Merge pair) {
        if (const std::int64_t count = pairs_[key_of(pair)].count; count > 1) queue_.emplace(-count, pair);
    }

    void join(size_t index, Merge pair, Token joined) {
        auto& [count, tokens] = words_[index];
        for (size_t at = 0; at + 1 < tokens.size(); ++at) {
            if (Merge{tokens[at], tokens[at + 1]} != pair) continue;
            if (at > 0) {
                count_pair({tokens[at - 1], pair.first}, -count, index);
                count_pair({tokens[at - 1], joined}, count, index);
            }
            if (at + 2 < tokens.size()) {
                count_pair({pair.second, tokens[at + 2]}, -count, index);
                count_pair({joined, tokens[at + 2]}, count, index);
            }
            tokens[at] = joined;
            tokens.erase(tokens.begin() + static_cast<std::ptrdiff_t>(at) + 1);
        }
    }

    /// Counts only fall once a pair is queued, so a stale entry is queued again when it comes up.
    using Entry = std::pair<std::int64_t, Merge>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
    std::vector<Merge> new_pairs_;
    std::unordered_map<std::uint64_t, Occurrences> pairs_;
    std::vector<Word> words_;
};

}  // namespace

Tokenizer learn_tokenizer(const std::vector<std::string>& excerpts, TokenizerKind kind, size_t size,
                          const std::stop_token& stop) {
    if (kind == TokenizerKind::characters) return learn_characters(excerpts, size);
    const Splitter splitter;

    constexpr size_t longest_token = 64;
    Counts pieces;
    for (const std::string_view text : excerpts) {
        throw_if_cancelled(stop);
        splitter.for_each_piece(text, [&](std::string_view piece) {
            for (size_t at = 0; at < piece.size(); at += longest_token) ++pieces[piece.substr(at, longest_token)];
        });
    }
    return PairMerger(pieces).learn(size, stop);
}

}  // namespace parrotlet
