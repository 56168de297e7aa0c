#include "engine/text/tokenizer.h"

#include <queue>

#include "engine/error.h"
#include "engine/text/splitter.h"

namespace parrotlet {

Tokenizer::Tokenizer() : bytes_(base_size) {
    for (size_t byte = 0; byte < 256; ++byte) bytes_[byte].push_back(static_cast<char>(byte));
}

Token Tokenizer::add(Merge merge) {
    const auto token = static_cast<Token>(bytes_.size());
    bytes_.push_back(bytes_of(merge.first) + bytes_of(merge.second));
    merges_.push_back(merge);
    merged_.emplace(key_of(merge), token);
    return token;
}

Tokens Tokenizer::encode(std::string_view text) const {
    return encode_documents(std::array{std::string(text)});
}

Tokens Tokenizer::encode_documents(std::span<const std::string> documents, const std::stop_token& stop) const {
    Tokens tokens;
    // Most pieces have come before, and their tokens are copied from there.
    struct Place {
        size_t first, count;
    };
    constexpr size_t most_remembered = 1 << 20;
    std::unordered_map<std::string_view, Place> seen;
    for (const std::string& document : documents) {
        if (&document != documents.data()) tokens.push_back(end_of_text);
        for_each_piece(document, [&](std::string_view piece) {
            throw_if_cancelled(stop);
            if (const auto known = seen.find(piece); known != seen.end()) {
                const auto [first, count] = known->second;
                for (size_t index = first; index < first + count; ++index) tokens.push_back(tokens[index]);
                return;
            }
            const Tokens merged = merge_piece(piece);
            if (seen.size() < most_remembered)
                seen.emplace(piece, Place{.first = tokens.size(), .count = merged.size()});
            tokens.insert(tokens.end(), merged.begin(), merged.end());
        });
    }
    return tokens;
}

/// Applies the earliest merge, leftmost first, until none applies. A heap keeps a piece of any length from taking
/// quadratic time. A token stands at its first byte, and the bytes after that are marked as absorbed.
Tokens Tokenizer::merge_piece(std::string_view piece) const {
    constexpr Token absorbed = -1;
    Tokens tokens;
    for (const char byte : piece) tokens.push_back(static_cast<unsigned char>(byte));

    const auto after = [&](size_t at) { return at + bytes_of(tokens[at]).size(); };
    const auto merge_at = [&](size_t at) {
        if (tokens[at] == absorbed || after(at) == tokens.size()) return absorbed;
        const auto found = merged_.find(key_of({tokens[at], tokens[after(at)]}));
        return found == merged_.end() ? absorbed : found->second;
    };
    using Candidate = std::pair<Token, size_t>;  // Earlier merges made lower ids.
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto consider = [&](size_t at) {
        if (const Token merged = merge_at(at); merged != absorbed) candidates.emplace(merged, at);
    };

    for (size_t at = 0; at < tokens.size(); ++at) consider(at);
    while (!candidates.empty()) {
        auto [merged, at] = candidates.top();
        candidates.pop();
        if (merge_at(at) != merged) continue;
        tokens[after(at)] = absorbed;
        tokens[at] = merged;
        consider(at);
        while (at > 0 && tokens[--at] == absorbed) {
        }
        consider(at);
    }
    std::erase(tokens, absorbed);
    return tokens;
}

}  // namespace parrotlet
