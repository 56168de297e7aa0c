// What a user gives to learn from, and what reading it finds.
#pragma once

#include <filesystem>
#include <functional>
#include <utility>

#include "engine/text/message.h"

namespace parrotlet {

enum class BuiltIn : std::uint8_t { none, stories, conversations };

struct TextSource {
    std::vector<std::filesystem::path> files;  ///< Folders and zips too.
    std::string pasted;
    BuiltIn sample = BuiltIn::none;
    std::string encoding;
    /// That of the text, or those of the question and the answer, in place of the usual ones. Numbers, from one, are
    /// for a table with no header.
    std::vector<std::string> columns;

    [[nodiscard]] bool empty() const { return files.empty() && pasted.empty() && sample == BuiltIn::none; }
};

/// A text or a conversation.
struct Document {
    std::string text;
    Messages messages;
    bool goes_on = false;  ///< A long text comes in pieces, and this is not its last.

    [[nodiscard]] size_t bytes() const {
        size_t bytes = text.size();
        for (const Message& message : messages) bytes += message.content.size();
        return bytes;
    }
    bool operator==(const Document&) const = default;
};

using TakeDocument = std::function<void(const Document&)>;

struct Omission {
    std::string place;
    std::string reason;
};

/// The columns of a table, or the fields of JSON records.
struct Table {
    std::string file;                                       ///< The first that has them.
    std::vector<std::string> names;                         ///< Its first row, even where that is no header.
    std::vector<std::pair<std::string, std::string>> uses;  ///< Such as "answer", and its column. Empty if unclear.
    bool has_header = true;
    bool may_lack_header = false;  ///< None of its names is a usual one.
};

struct Survey {
    size_t documents = 0;
    size_t conversations = 0;  ///< Of those.
    size_t bytes = 0;
    std::vector<Document> beginning;  ///< Enough to show, and to estimate the tokens from.
    std::vector<Table> tables;
    size_t omitted = 0;
    std::vector<Omission> omissions;  ///< The first 100,000 of those.
};

}  // namespace parrotlet
