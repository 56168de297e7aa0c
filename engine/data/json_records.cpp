// JSON and JSON Lines, a record at a time, so that a file of any size takes little memory.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <istream>

#include "engine/data/columns.h"
#include "engine/data/readers.h"
#include "engine/formats/reading.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

using Json = nlohmann::ordered_json;
using Place = std::function<std::string()>;

class Records {
public:
    Records(std::string file, Collector& collector) : file_(std::move(file)), collector_(collector) {}

    void add(Json& record, const Place& place) {
        if (collector_.source.columns.empty() && is_usual_message(record)) {
            add_loose_message(record, place);
        } else if (record.is_object()) {
            add_fields(record, place);
        } else if (record.is_string() || record.is_array()) {
            add_cell(record.is_string() ? Columns{.text = 0} : Columns{.messages = 0}, record, place);
        } else {
            collector_.leave_out(place(), "it is neither a text nor a record");
        }
    }

    void end_conversation() {
        if (!loose_messages_.empty()) add_cell({.messages = 0}, loose_messages_, [this] { return loose_place_; });
        loose_messages_ = Json::array();
    }

private:
    /// Messages that stand on their own are one conversation, until its id changes or it grows past any context.
    void add_loose_message(Json& message, const Place& place) {
        constexpr size_t most = 1000;
        const Json* id = field_of(message, {"conversation_id", "conversation", "chat_id", "thread_id", "session_id"});
        const Json own = id != nullptr ? *id : Json();
        if (std::exchange(loose_id_, own) != own || loose_messages_.size() == most) end_conversation();
        if (loose_messages_.empty()) loose_place_ = place() + " and the rest of its conversation";
        loose_messages_.push_back(std::move(message));
    }

    void add_cell(const Columns& columns, Json& value, const Place& place) {
        Cells cells;
        cells.push_back(std::move(value));
        columns.add_row(cells, place, collector_);
    }

    void add_fields(Json& record, const Place& place) {
        std::vector<std::string> names;
        Cells cells;
        for (const auto& field : record.items()) {
            names.push_back(field.key());
            cells.push_back(std::move(field.value()));
        }
        if (names != names_) choose_columns(names, cells);
        if (columns_) {
            columns_->add_row(cells, place, collector_);
        } else {
            collector_.leave_out(place(), names.empty() ? "it is empty" : columns_are_unclear(names));
        }
    }

    void choose_columns(const std::vector<std::string>& names, const Cells& cells) {
        names_ = names;
        columns_ = Columns::among(names, collector_.source.columns);
        // The only text needs no known name, unless the other records show that this one has lost a field.
        const auto is_text = [](const Json& cell) { return cell.is_string(); };
        const auto text = std::ranges::find_if(cells, is_text);
        if (!columns_ && is_first_ && std::ranges::count_if(cells, is_text) == 1 &&
            text->get_ref<const std::string&>().find(' ') != std::string::npos)
            only_text_ = {names, static_cast<size_t>(text - cells.begin())};
        if (!columns_ && !names.empty() && names == only_text_.first) columns_ = Columns{.text = only_text_.second};
        is_first_ = false;
        collector_.note(columns_.value_or(Columns()).describe(file_, names));
    }

    std::string file_;
    Collector& collector_;
    std::vector<std::string> names_;  ///< Of the latest record, which the next most likely shares.
    std::optional<Columns> columns_;
    bool is_first_ = true;
    std::pair<std::vector<std::string>, size_t> only_text_;
    Json loose_messages_ = Json::array();
    Json loose_id_;
    std::string loose_place_;
};

void check_extent(JsonExtent extent) {
    constexpr size_t most_fields = 50'000;  // To keep their order, the library compares each with all before it.
    if (extent.depth > deepest_json)
        throw std::length_error(fmt::format("it is nested more than {} deep", deepest_json));
    if (extent.fields > most_fields)
        throw std::length_error(fmt::format(
            R"(it has an object of more than {} fields; take that out, or if it is a table, save it as a list of records (from pandas, with orient="records"))",
            most_fields));
}

void read_lines(TextReader& stream, Records& records, Collector& collector) {
    size_t number = 0;
    const auto place = [&] { return fmt::format("{}, line {}", stream.name(), number); };
    for (std::string line; stream.take_line(line);) {
        ++number;
        std::string_view text = trimmed(line);
        if (text.ends_with(',')) text.remove_suffix(1);  // As in lines that were cut from a list.
        if (text.empty()) continue;
        try {
            check_extent(extent_of(text));
            Json record = Json::parse(text);
            records.add(record, place);
        } catch (const Json::exception& error) {
            const std::string cause = without_code(error);
            collector.leave_out(
                place(),
                fmt::format("it is not valid JSON ({}); mend or delete that line",
                            cause.substr(cause.find("column") != std::string::npos ? cause.find("column") : 0)));
        } catch (const std::length_error& error) {
            collector.leave_out(place(), error.what());
        }
    }
}

constexpr size_t largest_record = 64 << 20;

void check_length(size_t bytes) {
    if (bytes > largest_record)
        throw std::length_error(
            fmt::format("it has a value of more than {} MiB; save it as a list of records, or as JSON Lines",
                        largest_record >> 20U));
}

/// The field with the records of an object such as {"version": 1, "data": […]}. Empty if it is a record itself.
std::optional<std::string> wrapped_list(const Json& object, const std::vector<std::string>& wanted) {
    std::vector<std::string> names, lists;
    for (const auto& field : object.items()) {
        names.push_back(field.key());
        const Json& value = field.value();
        if (value.is_array() && !value.empty() && !is_message(value.front()) &&
            (value.front().is_structured() || object.size() == 1))
            lists.push_back(field.key());
    }
    if (const std::optional<Columns> own = Columns::among(names, wanted)) {
        const std::optional<size_t> column = own->text ? own->text : own->messages;
        return column && std::ranges::count(lists, names[*column]) > 0 ? std::optional(names[*column]) : std::nullopt;
    }
    if (lists.size() > 1)
        throw std::length_error(
            fmt::format("it has several lists of records, such as {:.40} and {:.40}; save the one to learn from as a "
                        "file of its own",
                        lists[0], lists[1]));
    return lists.empty() ? std::nullopt : std::optional(lists[0]);
}

void read_value(TextReader& stream, const std::function<void(Json&)>& add, Collector& collector) {
    std::string text;
    while (!stream.peek().empty()) check_length((text += stream.take()).size());
    check_extent(extent_of(text));
    Json whole = Json::parse(text);
    const std::optional<std::string> list =
        whole.is_object() ? wrapped_list(whole, collector.source.columns) : std::nullopt;
    if (!list) {
        add(whole);
        return;
    }
    for (const auto& field : whole.items()) {
        if (field.value().is_string())
            collector.leave_out(stream.name() + ", field " + field.key(), "it is outside the records");
    }
    std::ranges::for_each(whole[*list], add);
}

/// Each record is let go once it has been added.
void read_list(TextReader& stream, const std::function<void(Json&)>& add) {
    size_t start = 0;
    std::array<size_t, deepest_json + 2> fields{};  // So far, of the open object whose keys have each depth.
    const auto is_kept = [&](int depth, Json::parse_event_t event, Json& element) {
        using enum Json::parse_event_t;
        const auto level = static_cast<size_t>(depth);
        check_extent({.depth = level, .fields = event == key ? ++fields.at(level) : 0});
        if (event == object_start) fields.at(level + 1) = 0;
        check_length(stream.position() - start);
        if (depth != 1 || event == object_start || event == array_start) return true;
        add(element);
        start = stream.position();
        return false;
    };
    std::istream text(&stream);
    std::ignore = Json::parse(text, is_kept);
}

void read_whole(TextReader& stream, Records& records, Collector& collector) {
    size_t number = 0;
    const auto add = [&](Json& record) {
        ++number;
        records.add(record, [&] { return fmt::format("{}, record {}", stream.name(), number); });
    };
    try {
        trimmed(stream.peek()).starts_with('[') ? read_list(stream, add) : read_value(stream, add, collector);
    } catch (const Json::exception& error) {
        throw Unreadable(stream.name(), fmt::format("it is not valid JSON ({}); mend it there", without_code(error)));
    } catch (const std::length_error& error) {
        throw Unreadable(stream.name(), error.what());
    }
}

/// By what it holds, since each kind is often saved under the other's name. The name decides if the first line is
/// broken.
bool is_json_lines(TextReader& stream) {
    const std::string_view start = trimmed(stream.peek());
    const size_t end = start.find('\n');
    if (end == std::string_view::npos) return false;
    const std::string_view first = trimmed(start.substr(0, end));
    return Json::accept(first) || (!ascii_lower_case(stream.name()).ends_with(".json") && !first.starts_with('[') &&
                                   !first.ends_with('[') && first != "{");
}

}  // namespace

void read_json_records(const Input& input, Collector& collector) {
    TextReader stream(input, collector.source.encoding);
    Records records(input.name, collector);
    (is_json_lines(stream) ? read_lines : read_whole)(stream, records, collector);
    records.end_conversation();
}

}  // namespace parrotlet
