// All that defines a tokenizer, as plain data that the file formats read and write.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "engine/text/token.h"

namespace parrotlet {

using Merge = std::pair<Token, Token>;

constexpr std::uint64_t key_of(Merge pair) {
    return static_cast<std::uint64_t>(pair.first) << 32U | static_cast<std::uint32_t>(pair.second);
}

struct Vocabulary {
    enum class Kind : std::uint8_t {
        normal,
        control,  ///< Its name in a text is text like any other, and it is never shown.
        added,    ///< Found whole in a text, before that is split.
        unused,   ///< A row of the model that no text has. It is never drawn.
    };
    struct Entry {
        std::string text;  ///< Its bytes, or for a control token its name.
        Kind kind = Kind::normal;
        /// For a control token: in programs that find it in a text, it takes the spaces on that side with it.
        bool strips_left = false, strips_right = false;
    };
    /// What merging starts from. Half of a UTF-16 pair has the three bytes that UTF-8 would give a character.
    enum class Unit : std::uint8_t { byte, code_point, utf16 };

    std::vector<Entry> entries;
    std::vector<Merge> merges;          ///< The earliest applies first.
    std::vector<std::string> patterns;  ///< As for Splitter.
    Unit unit = Unit::byte;
    bool normalises = false;          ///< To NFC.
    bool takes_whole_pieces = false;  ///< A piece that is a token is not merged.
    std::optional<Token> unknown;     ///< For a unit that has no token. Without it, that is dropped.

    std::optional<Token> beginning;
    bool adds_beginning = false;  ///< To every prompt.
    Tokens ends;                  ///< Each ends a reply.
    std::string chat_template;    ///< In Jinja, as it came.
};

}  // namespace parrotlet
