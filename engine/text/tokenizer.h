// Byte-pair encoding, for our own vocabularies and imported ones. A character tokenizer is the same thing, with merges
// only inside characters.
#pragma once

#include <array>
#include <map>
#include <stop_token>
#include <unordered_map>

#include "engine/text/splitter.h"
#include "engine/text/vocabulary.h"

namespace parrotlet {

class Tokenizer {
public:
    // In our own vocabularies, the ids are the 256 bytes, then the control tokens, then one for each merge in order.
    static constexpr std::array<std::string_view, 3> control_names{"<|endoftext|>", "<|im_start|>", "<|im_end|>"};
    static constexpr Token end_of_text = 256;
    static constexpr Token end_of_turn = 258;
    static constexpr size_t base_size = 256 + control_names.size();

    /// Our own, before any merge.
    Tokenizer();
    /// Throws if the vocabulary contradicts itself.
    explicit Tokenizer(Vocabulary vocabulary);

    /// Adds the token that joins the two, and returns it.
    Token add(Merge merge);

    /// A control token's name in the text is text like any other.
    [[nodiscard]] Tokens encode(std::string_view text) const;
    /// With whatever the model expects in front. An empty one starts a document.
    [[nodiscard]] Tokens encode_prompt(std::string_view text) const;
    /// Several texts, on several threads, with `between` between each two.
    [[nodiscard]] Tokens encode_texts(const std::vector<std::string_view>& texts, Token between,
                                      const std::stop_token& stop = {}) const;
    /// The token that follows each document of a corpus.
    [[nodiscard]] Token end_of_document() const;

    /// Empty for a control token.
    [[nodiscard]] const std::string& bytes_of(Token token) const;
    /// The same, except that a UTF-16 pair becomes its character, with the second of its tokens.
    [[nodiscard]] std::string bytes_after(Token previous, Token token) const;

    /// A control token, or one that was added.
    [[nodiscard]] std::optional<Token> control(std::string_view name) const;
    [[nodiscard]] size_t size() const { return vocabulary_.entries.size(); }
    [[nodiscard]] const std::vector<Merge>& merges() const { return vocabulary_.merges; }
    [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }

private:
    struct Merged {
        std::uint32_t rank;
        Token token;
    };
    class Encoding;

    [[nodiscard]] const std::string& text_of(Token token) const {
        return vocabulary_.entries.at(static_cast<size_t>(token)).text;
    }

    [[nodiscard]] std::optional<Token> added_token_at(std::string_view text) const;
    [[nodiscard]] Tokens units_of(std::string_view piece) const;
    [[nodiscard]] Tokens merge_piece(std::string_view piece) const;

    Vocabulary vocabulary_;
    Splitter splitter_;
    std::unordered_map<std::string, Token> by_text_;  ///< Those that a text can have.
    std::map<std::string, Token, std::less<>> by_name_;
    std::array<std::optional<Token>, 256> by_byte_;
    std::unordered_map<std::uint64_t, Merged> merged_;
    std::unordered_map<char, Tokens> added_;  ///< By their first byte, longest first.
};

}  // namespace parrotlet
