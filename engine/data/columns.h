// Decides what the columns of a table, or the fields of a JSON record, are for, and makes a document of each row.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "engine/data/collector.h"

namespace parrotlet {

using Cells = std::vector<nlohmann::ordered_json>;

/// Indices. There is a text, or messages, or a question and an answer.
struct Columns {
    std::optional<size_t> text, messages, system, history, question, context, answer;

    /// Those that the user named, if all are there, or else those with the usual names.
    static std::optional<Columns> among(const std::vector<std::string>& names, const std::vector<std::string>& wanted);
    /// One is a text, and two are a question and its answer.
    static Columns at(const std::vector<size_t>& indices);

    [[nodiscard]] Table describe(const std::string& file, const std::vector<std::string>& names) const;
    /// Adds the row's document, or leaves it out with the reason. `place` is asked only then.
    void add_row(const Cells& cells, const std::function<std::string()>& place, Collector& collector) const;
};

/// Whether two names are the same but for letter case, spaces and punctuation.
bool is_same_column(std::string_view one, std::string_view other);

/// Whether it is one turn of a conversation,
bool is_message(const nlohmann::ordered_json& record);
/// and that of a user, an assistant or the system.
bool is_usual_message(const nlohmann::ordered_json& record);

/// The first that has one of these names, in any letter case. Null if there is none.
const nlohmann::ordered_json* field_of(const nlohmann::ordered_json& object,
                                       std::initializer_list<std::string_view> names);

/// The reason to give where `among` finds nothing.
std::string columns_are_unclear(const std::vector<std::string>& names);

}  // namespace parrotlet
