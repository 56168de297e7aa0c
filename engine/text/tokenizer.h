// Byte-level BPE. A character tokenizer is the same thing, with merges only inside characters.
#pragma once

#include <array>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <utility>

#include "engine/text/token.h"

namespace parrotlet {

using Merge = std::pair<Token, Token>;

constexpr std::uint64_t key_of(Merge pair) {
    return static_cast<std::uint64_t>(pair.first) << 32U | static_cast<std::uint32_t>(pair.second);
}

/// The ids are the 256 bytes, then the control tokens, then one for each merge in order.
class Tokenizer {
public:
    static constexpr std::array<std::string_view, 3> control_names{"<|endoftext|>", "<|im_start|>", "<|im_end|>"};
    static constexpr Token end_of_text = 256;
    static constexpr Token end_of_turn = 258;
    static constexpr size_t base_size = 256 + control_names.size();

    Tokenizer();

    /// Adds the token that joins the two, and returns it.
    Token add(Merge merge);

    /// A control token's name in the text is text like any other.
    [[nodiscard]] Tokens encode(std::string_view text) const;

    /// Several texts, with an end of text between each two.
    [[nodiscard]] Tokens encode_documents(std::span<const std::string> documents,
                                          const std::stop_token& stop = {}) const;

    /// Empty for a control token.
    [[nodiscard]] const std::string& bytes_of(Token token) const { return bytes_.at(static_cast<size_t>(token)); }
    [[nodiscard]] size_t size() const { return bytes_.size(); }
    [[nodiscard]] const std::vector<Merge>& merges() const { return merges_; }

private:
    [[nodiscard]] Tokens encode_texts(const std::vector<std::string_view>& texts, const std::stop_token& stop) const;
    [[nodiscard]] Tokens encode_share(std::span<const std::string_view> texts, const std::stop_token& stop) const;
    [[nodiscard]] Tokens merge_piece(std::string_view piece) const;

    std::vector<std::string> bytes_;
    std::vector<Merge> merges_;
    std::unordered_map<std::uint64_t, Token> merged_;
};

}  // namespace parrotlet
