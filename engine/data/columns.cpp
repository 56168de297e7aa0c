#include "engine/data/columns.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/formats/reading.h"
#include "engine/text/text_file.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

using Json = nlohmann::ordered_json;
using Names = std::vector<std::string>;
using Words = std::initializer_list<std::string_view>;

struct BadRow : std::runtime_error {
    using std::runtime_error::runtime_error;
};

std::string plain_name(std::string_view name) {
    std::string plain = ascii_lower_case(name);
    for (size_t at = 0; (at = plain.find("\u00a0")) != std::string::npos;) plain.erase(at, 2);
    std::erase_if(plain, [](unsigned char byte) { return byte < 128 && std::isalnum(byte) == 0; });
    return plain;
}

/// The first of `words` that is one of the names, in the singular or the plural.
std::optional<size_t> find_word(const Names& plain_names, Words words) {
    for (const std::string_view word : words) {
        const auto found = std::ranges::find_if(plain_names, [&](const std::string& name) {
            return name == word ||
                   (name.size() == word.size() + 1 && word.size() > 1 && name.starts_with(word) && name.back() == 's');
        });
        if (found != plain_names.end()) return found - plain_names.begin();
    }
    return {};
}

std::optional<Columns> usual_columns(const Names& plain) {
    const auto question = find_word(
        plain, {"instruction", "question", "prompt", "query", "user", "human", "input", "request", "problem"});
    const auto answer = find_word(plain, {"answer", "response", "completion", "output", "assistant", "reply",
                                          "solution", "bot", "gpt", "target"});
    if (question && answer) return Columns{.question = question, .answer = answer};
    // Beside a column B, A is one of several choices.
    if (find_word(plain, {"q"}) && find_word(plain, {"a"}) && !find_word(plain, {"b"}))
        return Columns{.question = find_word(plain, {"q"}), .answer = find_word(plain, {"a"})};
    if (const auto messages = find_word(plain, {"messages", "conversations"})) return Columns{.messages = messages};
    if (const auto text =
            find_word(plain, {"text", "content", "body", "document", "story", "article", "lyric", "poem"}))
        return Columns{.text = text};
    if (const auto messages = find_word(plain, {"conversation", "dialogue", "dialog", "chat"}))
        return Columns{.messages = messages};
    return {};
}

const Json* role_of(const Json& message) {
    return field_of(message, {"role", "from"});
}

const Json* content_of(const Json& message) {
    return field_of(message, {"content", "value", "text", "parts"});
}

/// Content may also come as a list of parts.
std::string text_of(const Json& value, std::string_view what) {
    if (value.is_primitive())
        return value.is_string() ? with_unix_line_ends(value) : value.is_null() ? "" : value.dump();
    std::string text;
    for (const Json& part : value) {
        const Json* words = field_of(part, {"text"});
        if (!value.is_array() || words == nullptr || !words->is_string())
            throw BadRow(
                fmt::format(R"(its {} is not text; give each record one (from pandas, with orient="records"))", what));
        text += with_unix_line_ends(*words);
    }
    return text;
}

std::string required_text(const Json& value, std::string_view what) {
    std::string text = text_of(value, what);
    if (is_blank(text)) throw BadRow(fmt::format("its {} is empty", what));
    return text;
}

std::string usual_role(const std::string& given) {
    const auto is = [role = Names{plain_name(given)}](Words words) { return find_word(role, words).has_value(); };
    if (is({"user", "human", "prompter"})) return "user";
    if (is({"assistant", "gpt", "chatgpt", "bot", "model", "ai"})) return "assistant";
    return is({"system", "developer"}) ? "system" : ascii_lower_case(trimmed(given));
}

void add_messages(const Json& list, Messages& messages) {
    for (const Json& message : list) {
        if (!is_message(message)) throw BadRow(R"(each of its messages needs a "role" and a "content")");
        const std::string role = usual_role(required_text(*role_of(message), "role"));
        const std::string what = role + "'s message";
        const Json& content = *content_of(message);
        const Json* weight = field_of(message, {"weight"});
        if (role == "system" && messages.size() == 1 && messages.front().role == "system")
            messages.clear();  // The column's.
        messages.push_back({.role = role,
                            .content = role == "assistant" ? required_text(content, what) : text_of(content, what),
                            .is_only_given = weight != nullptr && *weight == 0});
    }
}

/// A table's cell holds a list as JSON.
Json list_in(const Json& cell) {
    if (!cell.is_string()) return {};
    const std::string_view text = trimmed(cell.get_ref<const std::string&>());
    if (!text.starts_with('[') || extent_of(text).depth > deepest_json) return {};
    return Json::parse(text, nullptr, false);
}

bool is_conversation(const Json& cell) {
    return cell.is_array() && !cell.empty() && role_of(cell.front()) != nullptr;
}

/// As in Alpaca: the earlier questions and answers, in pairs.
void add_history(const Json& cell, Messages& messages) {
    for (const Json& pair : cell.is_array() ? cell : list_in(cell)) {
        if (!pair.is_array() || pair.size() != 2)
            throw BadRow("its history is not a list of pairs of a question and an answer");
        messages.push_back({"user", required_text(pair[0], "earlier question")});
        messages.push_back({"assistant", required_text(pair[1], "earlier answer")});
    }
}

Document document_of(const Columns& columns, const Cells& cells) {
    Document document;
    Messages& messages = document.messages;
    const auto optional_text = [&](std::optional<size_t> column, std::string_view what) {
        return column ? std::string(trimmed(text_of(cells[*column], what))) : std::string();
    };
    const auto add_turns = [&](const std::string& role, const Json& cell, std::string_view what) {
        is_conversation(cell) ? add_messages(cell, messages)
                              : messages.push_back({role, std::string(trimmed(required_text(cell, what)))});
    };
    if (std::string system = optional_text(columns.system, "system prompt"); !system.empty())
        messages.push_back({"system", std::move(system)});
    if (columns.history) add_history(cells[*columns.history], messages);
    if (columns.question) {
        add_turns("user", cells[*columns.question], "question");
        if (const std::string context = optional_text(columns.context, "context"); !context.empty())
            messages.back().content += "\n\n" + context;
        add_turns("assistant", cells[columns.answer.value()], "answer");
    } else {
        const Json& cell = cells[columns.messages.value_or(columns.text.value_or(0))];
        const Json parsed = list_in(cell);
        if (!is_conversation(cell) && !is_conversation(parsed) && !(columns.messages && cell.is_array()))
            return {.text = required_text(cell, "text")};
        add_messages(cell.is_array() ? cell : parsed, messages);
    }
    if (std::ranges::none_of(messages, &Message::is_scored))
        throw BadRow(R"(it has no turn to learn from; give those the role "assistant")");
    return document;
}

}  // namespace

std::optional<Columns> Columns::among(const Names& names, const Names& wanted) {
    Names plain;
    std::ranges::transform(names, std::back_inserter(plain), plain_name);
    std::vector<size_t> chosen;
    for (const std::string& name : wanted) {
        const auto found = std::ranges::find(plain, plain_name(name));
        if (found != plain.end()) chosen.push_back(static_cast<size_t>(found - plain.begin()));
    }
    std::optional<Columns> columns =
        !wanted.empty() && chosen.size() == wanted.size() ? at(chosen) : usual_columns(plain);
    if (!columns) return {};
    for (const std::optional<size_t> column : {columns->text, columns->messages, columns->question, columns->answer}) {
        if (!column) continue;
        const std::string name = std::exchange(plain[*column], {});
        if (!name.empty() && std::ranges::count(plain, name) > 0) return {};  // Two have that name.
    }
    if (!columns->text) columns->system = find_word(plain, {"system", "systemprompt"});
    if (columns->question) columns->context = find_word(plain, {"input", "context"});
    if (columns->question) columns->history = find_word(plain, {"history"});
    return columns;
}

Columns Columns::at(const std::vector<size_t>& indices) {
    return indices.size() == 1 ? Columns{.text = indices[0]}
                               : Columns{.question = indices.at(0), .answer = indices.at(1)};
}

Table Columns::describe(const std::string& file, const Names& names) const {
    Table table{.file = file, .names = names};
    for (const auto& [use, column] : {std::pair("text", text),
                                      {"messages", messages},
                                      {"system", system},
                                      {"history", history},
                                      {"question", question},
                                      {"context", context},
                                      {"answer", answer}}) {
        if (column) table.uses.emplace_back(use, names[*column]);
    }
    return table;
}

void Columns::add_row(const Cells& cells, const std::function<std::string()>& place, Collector& collector) const {
    try {
        collector.add(document_of(*this, cells));
    } catch (const BadRow& bad) {
        collector.leave_out(place(), bad.what());
    }
}

bool is_same_column(std::string_view one, std::string_view other) {
    return plain_name(one) == plain_name(other);
}

const Json* field_of(const Json& object, Words names) {
    if (!object.is_object()) return nullptr;
    for (const auto& [key, value] : object.items()) {
        if (std::ranges::count(names, ascii_lower_case(trimmed(key))) > 0) return &object[key];
    }
    return nullptr;
}

bool is_usual_message(const Json& record) {
    if (!is_message(record) || !role_of(record)->is_string()) return false;
    const std::string role = usual_role(*role_of(record));
    return role == "user" || role == "assistant" || role == "system";
}

bool is_message(const Json& record) {
    return role_of(record) != nullptr && content_of(record) != nullptr;
}

std::string columns_are_unclear(const Names& names) {
    return fmt::format(
        "it is not clear which of its columns to learn from ({:.300}). Choose the text's, or the question's and the "
        "answer's (--columns NAME or NAME,NAME, or their numbers if there is no header)",
        fmt::to_string(fmt::join(names, ", ")));
}

}  // namespace parrotlet
