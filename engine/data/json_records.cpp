// JSON and JSON Lines, a record at a time, so that a file of any size takes little memory.
#include <fmt/core.h>

#include <algorithm>
#include <istream>

#include "engine/data/columns.h"
#include "engine/data/readers.h"

namespace parrotlet {
namespace {

using Json = nlohmann::ordered_json;
using Place = std::function<std::string()>;

class Records {
public:
    Records(std::string file, Collector& collector) : file_(std::move(file)), collector_(collector) {}

    void add(Json& record, const Place& place) {
        if (is_message(record)) {
            loose_messages_.push_back(std::move(record));
        } else if (record.is_object()) {
            add_fields(record, place);
        } else if (record.is_string() || record.is_array()) {
            add_cell(record.is_string() ? Columns{.text = 0} : Columns{.messages = 0}, record, place);
        } else {
            collector_.leave_out(place(), "it is neither a text nor a record");
        }
    }

    /// Messages that stand on their own are one conversation.
    void finish() {
        if (!loose_messages_.empty()) add_cell({.messages = 0}, loose_messages_, [this] { return file_; });
    }

private:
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
        if (!columns_ && std::exchange(is_first_, false) && std::ranges::count_if(cells, is_text) == 1)
            only_text_ = {names, static_cast<size_t>(std::ranges::find_if(cells, is_text) - cells.begin())};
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
};

std::string without_code(const Json::exception& error) {
    const std::string_view message = error.what();
    return fmt::format("{:.200}", message.substr(message.find(']') + 2));
}

/// The library copies a record's fields as it adds more, by recursion.
void check_depth(int depth) {
    constexpr int deepest = 64;
    if (depth > deepest) throw std::length_error(fmt::format("it is nested more than {} deep", deepest));
}

void read_lines(TextReader& stream, Records& records, Collector& collector) {
    size_t number = 0;
    const auto place = [&] { return fmt::format("{}, line {}", stream.name(), number); };
    const auto is_kept = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
        check_depth(depth);
        return true;
    };
    for (std::string line; stream.take_line(line);) {
        ++number;
        std::string_view text = trimmed(line);
        if (text.ends_with(',')) text.remove_suffix(1);  // As in lines that were cut from a list.
        if (text.empty()) continue;
        try {
            Json record = Json::parse(text, is_kept);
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

/// The list in an object such as {"version": 1, "data": […]}. Null if the object is a record itself.
Json* wrapped_list(Json& object, const std::vector<std::string>& wanted) {
    std::vector<std::string> names;
    std::vector<Json*> lists;
    for (const auto& field : object.items()) {
        names.push_back(field.key());
        if (field.value().is_array() && !field.value().empty()) lists.push_back(&field.value());
    }
    if (lists.size() != 1 || is_message(lists[0]->front())) return nullptr;
    return Columns::among(names, wanted).value_or(Columns()).question ? nullptr : lists[0];
}

void read_whole(TextReader& stream, Records& records, Collector& collector) {
    constexpr size_t largest_record = 64 << 20;
    size_t number = 0;
    size_t start = 0;
    bool is_list = false;
    const auto place = [&] { return fmt::format("{}, record {}", stream.name(), number); };
    const auto add = [&](Json& record) {
        ++number;
        records.add(record, place);
    };
    const auto is_kept = [&](int depth, Json::parse_event_t event, Json& element) {
        using enum Json::parse_event_t;
        check_depth(depth);
        if (stream.position() - start > largest_record)
            throw std::length_error(
                fmt::format("it has a value of more than {} MiB; save it as a list of records, or as JSON Lines",
                            largest_record >> 20U));
        if (depth == 0 && event == array_start) is_list = true;
        if (!is_list || depth != 1 || event == object_start || event == array_start) return true;
        add(element);
        start = stream.position();
        return false;
    };
    try {
        std::istream text(&stream);
        Json whole = Json::parse(text, is_kept);
        if (is_list) return;
        Json* list = whole.is_object() ? wrapped_list(whole, collector.source.columns) : nullptr;
        list != nullptr ? void(std::ranges::for_each(*list, add)) : add(whole);
    } catch (const Json::exception& error) {
        throw Unreadable(stream.name(), fmt::format("it is not valid JSON ({}); mend it there", without_code(error)));
    } catch (const std::length_error& error) {
        throw Unreadable(stream.name(), error.what());
    }
}

/// By what it holds, since each kind is often saved under the other's name. A broken first line still counts.
bool is_json_lines(std::string_view start) {
    start = trimmed(start);
    const size_t end = start.find('\n');
    if (end == std::string_view::npos) return false;
    const std::string_view first = trimmed(start.substr(0, end));
    const std::string_view rest = trimmed(start.substr(end));
    return Json::accept(first) ||
           (!first.starts_with('[') && !first.ends_with('[') && first != "{" && rest.starts_with('{'));
}

}  // namespace

void read_json_records(const Input& input, Collector& collector) {
    TextReader stream(input, collector.source.encoding);
    Records records(input.name, collector);
    (is_json_lines(stream.peek()) ? read_lines : read_whole)(stream, records, collector);
    records.finish();
}

}  // namespace parrotlet
