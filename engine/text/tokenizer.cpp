#include "engine/text/tokenizer.h"

#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <future>
#include <queue>

#include "engine/error.h"
#include "engine/text/utf8.h"
#include "system/machine.h"

namespace parrotlet {

namespace {

using Kind = Vocabulary::Kind;

/// A text that is cut goes on at the start of the next share, so nothing comes between shares.
std::vector<std::vector<std::string_view>> divide_among_threads(const std::vector<std::string_view>& texts,
                                                                bool can_cut) {
    constexpr size_t worth_a_thread = 1 << 18;
    size_t bytes = 0;
    for (const std::string_view text : texts) bytes += text.size();
    if (bytes <= worth_a_thread) return {texts};
    const size_t share = std::max(bytes / system::processor_count() + 1, worth_a_thread);

    std::vector<std::vector<std::string_view>> shares(1);
    size_t room = share;
    for (std::string_view text : texts) {
        while (text.size() > room) {
            const size_t cut = can_cut ? piece_boundary_after(text, room) : text.size();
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

Vocabulary bytes_and_controls() {
    Vocabulary vocabulary{.patterns = {std::string(split_pattern)},
                          .beginning = Tokenizer::end_of_text,
                          .ends = {Tokenizer::end_of_text, Tokenizer::end_of_turn}};
    for (size_t byte = 0; byte < 256; ++byte)
        vocabulary.entries.push_back({.text = std::string(1, static_cast<char>(byte))});
    for (const std::string_view name : Tokenizer::control_names)
        vocabulary.entries.push_back({.text = std::string(name), .kind = Kind::control});
    return vocabulary;
}

/// The half of a UTF-16 pair that a token is, or zero.
UChar32 half_in(const std::string& text) {
    size_t at = 0;
    UChar32 unit = 0;
    if (text.size() == 3 && text.front() == '\xed') U8_NEXT_UNSAFE(text, at, unit);
    return U16_IS_SURROGATE(unit) ? unit : 0;
}

}  // namespace

/// Encodes one thread's share of some texts.
class Tokenizer::Encoding {
public:
    Encoding(const Tokenizer& tokenizer, std::span<const std::string_view> texts, Token between, std::stop_token stop)
        : tokenizer_(tokenizer), stop_(std::move(stop)) {
        size_t bytes = 0;
        for (const std::string_view text : texts) bytes += text.size();
        slots_.resize(std::bit_ceil(std::min<size_t>(bytes / 8, 1 << 18)));
        for (const std::string_view& text : texts) {
            if (&text != texts.data()) tokens.push_back(between);
            add_text(text);
        }
    }

    Tokens tokens;

private:
    /// Most pieces have come before. Each slot remembers the latest with its hash, whose tokens can be copied.
    struct Seen {
        std::string_view piece;
        size_t first = 0;
        size_t count = 0;
    };

    void add_text(std::string_view text) {
        for (size_t at = 0; at < text.size() && !tokenizer_.added_.empty();) {
            const std::optional<Token> added = tokenizer_.added_token_at(text.substr(at));
            if (!added) {
                ++at;
                continue;
            }
            add_pieces(text.substr(0, at));
            tokens.push_back(*added);
            text.remove_prefix(std::exchange(at, 0) + tokenizer_.text_of(*added).size());
        }
        add_pieces(text);
    }

    void add_pieces(std::string_view text) {
        if (tokenizer_.vocabulary_.normalises) text = normalised_.emplace_back(normalise_to_nfc(text));
        tokenizer_.splitter_.for_each_piece(text, [&](std::string_view piece) {
            throw_if_cancelled(stop_);
            Seen& seen = slots_[std::hash<std::string_view>()(piece) & (slots_.size() - 1)];
            if (seen.piece == piece) {
                for (size_t index = seen.first; index < seen.first + seen.count; ++index)
                    tokens.push_back(tokens[index]);
                return;
            }
            const Tokens merged = tokenizer_.merge_piece(piece);
            seen = {.piece = piece, .first = tokens.size(), .count = merged.size()};
            tokens.insert(tokens.end(), merged.begin(), merged.end());
        });
    }

    const Tokenizer& tokenizer_;
    std::stop_token stop_;
    std::vector<Seen> slots_;
    std::deque<std::string> normalised_;  ///< Kept, since the slots point into them.
};

Tokenizer::Tokenizer() : Tokenizer(bytes_and_controls()) {}

Tokenizer::Tokenizer(Vocabulary vocabulary)
    : vocabulary_(std::move(vocabulary)), splitter_(vocabulary_.patterns), by_text_(size()), merged_(merges().size()) {
    Tokens named = vocabulary_.ends;
    for (const std::optional<Token> token : {vocabulary_.beginning, vocabulary_.unknown})
        named.push_back(token.value_or(0));
    if (std::ranges::any_of(named,
                            [this](Token token) { return token < 0 || std::cmp_greater_equal(token, size()); }) ||
        (vocabulary_.adds_beginning && !vocabulary_.beginning))
        fail("it names a token that is not in its vocabulary");

    for (Token token = 0; std::cmp_less(token, size()); ++token) {
        const std::string& text = text_of(token);
        const Kind kind = vocabulary_.entries[token].kind;
        if (kind == Kind::added || kind == Kind::control) by_name_.emplace(text, token);
        if (kind == Kind::added && !text.empty()) added_[text.front()].push_back(token);
        if (kind == Kind::normal || kind == Kind::added) by_text_.emplace(text, token);
        if (kind != Kind::unused && text.size() == 1) by_byte_[static_cast<unsigned char>(text.front())] = token;
    }
    for (auto& [first, tokens] : added_)
        std::ranges::stable_sort(tokens, std::greater(), [this](Token token) { return text_of(token).size(); });
    for (std::uint32_t rank = 0; rank < merges().size(); ++rank) {
        const auto [first, second] = merges()[rank];
        if (const auto joined = by_text_.find(text_of(first) + text_of(second)); joined != by_text_.end())
            merged_.emplace(key_of(merges()[rank]), Merged{.rank = rank, .token = joined->second});
    }
}

Token Tokenizer::add(Merge merge) {
    const auto token = static_cast<Token>(size());
    vocabulary_.entries.push_back({.text = bytes_of(merge.first) + bytes_of(merge.second)});
    by_text_.emplace(text_of(token), token);
    merged_.emplace(key_of(merge), Merged{.rank = static_cast<std::uint32_t>(merges().size()), .token = token});
    vocabulary_.merges.push_back(merge);
    return token;
}

Tokens Tokenizer::encode(std::string_view text) const {
    return encode_texts({text}, unscored);
}

Tokens Tokenizer::encode_prompt(std::string_view text) const {
    Tokens tokens = encode(text);
    if (tokens.empty() || vocabulary_.adds_beginning)
        tokens.insert(tokens.begin(),
                      vocabulary_.beginning.value_or(vocabulary_.ends.empty() ? 0 : vocabulary_.ends.front()));
    return tokens;
}

Token Tokenizer::end_of_document() const {
    for (const std::string_view name : {"<|endoftext|>", "<|end_of_text|>"}) {
        if (const std::optional<Token> token = control(name)) return *token;
    }
    return vocabulary_.ends.empty() ? encode_prompt("").front() : vocabulary_.ends.front();
}

const std::string& Tokenizer::bytes_of(Token token) const {
    static const std::string nothing;
    const Vocabulary::Entry& entry = vocabulary_.entries.at(static_cast<size_t>(token));
    return entry.kind == Kind::control || entry.kind == Kind::unused ? nothing : entry.text;
}

std::string Tokenizer::bytes_after(Token previous, Token token) const {
    const UChar32 half = vocabulary_.unit == Vocabulary::Unit::utf16 ? half_in(text_of(token)) : 0;
    if (half == 0) return bytes_of(token);
    const UChar32 lead = half_in(text_of(previous));
    if (!U16_IS_LEAD(lead) || !U16_IS_TRAIL(half)) return {};
    std::string bytes(U8_MAX_LENGTH, '\0');
    size_t length = 0;
    U8_APPEND_UNSAFE(bytes, length, U16_GET_SUPPLEMENTARY(lead, half));
    return bytes;
}

std::optional<Token> Tokenizer::control(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? std::optional(found->second) : std::nullopt;
}

Tokens Tokenizer::encode_texts(const std::vector<std::string_view>& texts, Token between,
                               const std::stop_token& stop) const {
    // Where a text can be cut is known only for our own pattern.
    const bool can_cut =
        vocabulary_.patterns.size() == 1 && vocabulary_.patterns.front() == split_pattern && added_.empty();
    const std::vector<std::vector<std::string_view>> shares = divide_among_threads(texts, can_cut);
    std::vector<std::future<Tokens>> others;
    for (size_t share = 1; share < shares.size(); ++share) {
        others.push_back(std::async(std::launch::async,
                                    [&, share] { return Encoding(*this, shares[share], between, stop).tokens; }));
    }
    Tokens tokens = Encoding(*this, shares.front(), between, stop).tokens;
    for (std::future<Tokens>& other : others) {
        const Tokens more = other.get();
        tokens.insert(tokens.end(), more.begin(), more.end());
    }
    return tokens;
}

std::optional<Token> Tokenizer::added_token_at(std::string_view text) const {
    const auto candidates = added_.find(text.front());
    if (candidates == added_.end()) return std::nullopt;
    const auto found =
        std::ranges::find_if(candidates->second, [&](Token token) { return text.starts_with(text_of(token)); });
    return found != candidates->second.end() ? std::optional(*found) : std::nullopt;
}

Tokens Tokenizer::units_of(std::string_view piece) const {
    Tokens tokens;
    const auto add = [&](std::optional<Token> token) {
        if (token || vocabulary_.unknown) tokens.push_back(token ? *token : *vocabulary_.unknown);
    };
    if (vocabulary_.unit == Vocabulary::Unit::byte) {
        for (const unsigned char byte : piece) add(by_byte_[byte]);
        return tokens;
    }
    const auto add_text = [&](const std::string& text) {
        add(by_text_.contains(text) ? std::optional(by_text_.at(text)) : std::nullopt);
    };
    for (size_t at = 0; at < piece.size();) {
        const size_t start = at;
        UChar32 character = 0;
        U8_NEXT_UNSAFE(piece, at, character);
        if (vocabulary_.unit == Vocabulary::Unit::utf16 && U_IS_SUPPLEMENTARY(character)) {
            add_text(spell_utf16_unit(U16_LEAD(character)));
            add_text(spell_utf16_unit(U16_TRAIL(character)));
        } else {
            add_text(std::string(piece.substr(start, at - start)));
        }
    }
    return tokens;
}

/// Applies the earliest merge, leftmost first, until none applies. A heap keeps a piece of any length from taking
/// quadratic time. A token stands at its first unit, and the units after that are marked as absorbed.
Tokens Tokenizer::merge_piece(std::string_view piece) const {
    if (vocabulary_.takes_whole_pieces) {
        if (const auto whole = by_text_.find(std::string(piece)); whole != by_text_.end()) return {whole->second};
    }
    constexpr Token absorbed = -1;
    Tokens tokens = units_of(piece);
    std::vector<std::uint32_t> lengths(tokens.size(), 1);

    const auto merge_at = [&](size_t at) -> const Merged* {
        if (tokens[at] == absorbed || at + lengths[at] == tokens.size()) return nullptr;
        const auto found = merged_.find(key_of({tokens[at], tokens[at + lengths[at]]}));
        return found == merged_.end() ? nullptr : &found->second;
    };
    // A rank above a place, in one number, since a long piece spends its time in this heap.
    std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> candidates;
    const auto consider = [&](size_t at) {
        if (const Merged* merged = merge_at(at)) candidates.push(std::uint64_t{merged->rank} << 32U | at);
    };

    for (size_t at = 0; at < tokens.size(); ++at) consider(at);
    while (!candidates.empty()) {
        const std::uint64_t rank = candidates.top() >> 32U;
        size_t at = candidates.top() & 0xffffffffU;
        candidates.pop();
        const Merged* merged = merge_at(at);
        if (merged == nullptr || merged->rank != rank) continue;
        tokens[at] = merged->token;
        tokens[at + lengths[at]] = absorbed;
        lengths[at] += lengths[at + lengths[at]];
        consider(at);
        if (at == 0) continue;
        for (--at; tokens[at] == absorbed;) --at;
        consider(at);
    }
    std::erase(tokens, absorbed);
    return tokens;
}

}  // namespace parrotlet
