#include "engine/text/tokenizer.h"

#include <bit>
#include <future>
#include <queue>

#include "engine/error.h"
#include "engine/text/splitter.h"
#include "system/machine.h"

namespace parrotlet {

namespace {

/// A text that is cut goes on at the start of the next share, so no end of text comes between shares.
std::vector<std::vector<std::string_view>> divide_among_threads(const std::vector<std::string_view>& texts) {
    constexpr size_t worth_a_thread = 1 << 18;
    size_t bytes = 0;
    for (const std::string_view text : texts) bytes += text.size();
    const size_t share = std::max(bytes / system::processor_count() + 1, worth_a_thread);

    std::vector<std::vector<std::string_view>> shares(1);
    size_t room = share;
    for (std::string_view text : texts) {
        while (text.size() > room) {
            const size_t cut = piece_boundary_after(text, room);
            shares.back().push_back(text.substr(0, cut));
            shares.emplace_back();
            text.remove_prefix(cut);
            room = share;
        }
        shares.back().push_back(text);
        room -= text.size();
    }
    return shares;
}

}  // namespace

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
    return encode_texts({text}, {});
}

Tokens Tokenizer::encode_documents(std::span<const std::string> documents, const std::stop_token& stop) const {
    return encode_texts({documents.begin(), documents.end()}, stop);
}

Tokens Tokenizer::encode_texts(const std::vector<std::string_view>& texts, const std::stop_token& stop) const {
    const std::vector<std::vector<std::string_view>> shares = divide_among_threads(texts);
    std::vector<std::future<Tokens>> others;
    for (size_t share = 1; share < shares.size(); ++share) {
        others.push_back(std::async(std::launch::async, [&, share] { return encode_share(shares[share], stop); }));
    }
    Tokens tokens = encode_share(shares.front(), stop);
    for (std::future<Tokens>& other : others) {
        const Tokens more = other.get();
        tokens.insert(tokens.end(), more.begin(), more.end());
    }
    return tokens;
}

Tokens Tokenizer::encode_share(std::span<const std::string_view> texts, const std::stop_token& stop) const {
    Tokens tokens;
    // Most pieces have come before. Each slot remembers the latest with its hash, whose tokens can be copied.
    struct Seen {
        std::string_view piece;
        size_t first = 0;
        size_t count = 0;
    };
    size_t bytes = 0;
    for (const std::string_view text : texts) bytes += text.size();
    std::vector<Seen> slots(std::bit_ceil(std::min<size_t>(bytes / 8, 1 << 18)));
    for (const std::string_view& text : texts) {
        if (&text != texts.data()) tokens.push_back(end_of_text);
        for_each_piece(text, [&](std::string_view piece) {
            throw_if_cancelled(stop);
            Seen& seen = slots[std::hash<std::string_view>()(piece) & (slots.size() - 1)];
            if (seen.piece == piece) {
                for (size_t index = seen.first; index < seen.first + seen.count; ++index)
                    tokens.push_back(tokens[index]);
                return;
            }
            const Tokens merged = merge_piece(piece);
            seen = {.piece = piece, .first = tokens.size(), .count = merged.size()};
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
        if (at == 0) continue;
        for (--at; tokens[at] == absorbed;) --at;
        consider(at);
    }
    std::erase(tokens, absorbed);
    return tokens;
}

}  // namespace parrotlet
