#include "engine/data/table_rows.h"

#include <csv.h>

#include <algorithm>

namespace parrotlet {
namespace {

enum class Quotes : std::uint8_t { by_the_rules, leniently, as_text };

/// Empty unless the text is exactly one row.
std::vector<std::string> parse(std::string_view text, char separator, Quotes quotes) {
    struct Result {
        std::vector<std::string> cells;
        size_t rows = 0;
    } result;
    const auto on_cell = [](void* cell, size_t size, void* own) {
        static_cast<Result*>(own)->cells.emplace_back(size == 0 ? "" : static_cast<const char*>(cell), size);
    };
    const auto on_row = [](int /*last*/, void* own) { ++static_cast<Result*>(own)->rows; };
    csv_parser parser{};
    csv_init(&parser, quotes == Quotes::by_the_rules ? CSV_STRICT | CSV_STRICT_FINI : 0);
    const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
    csv_set_blk_size(&parser, text.size() + 2);
    csv_set_delim(&parser, static_cast<unsigned char>(separator));
    if (quotes == Quotes::as_text) csv_set_quote(&parser, 0);
    const bool is_sound = csv_parse(&parser, text.data(), text.size(), on_cell, on_row, &result) == text.size() &&
                          csv_fini(&parser, on_cell, on_row, &result) == 0 && result.rows == 1;
    return is_sound ? std::move(result.cells) : std::vector<std::string>();
}

bool has_odd_quotes(const std::string& line) {
    return std::ranges::count(line, '"') % 2 != 0;
}

}  // namespace

size_t Row::filled() const {
    return cells.size() - static_cast<size_t>(std::ranges::count_if(cells, is_blank));
}

std::optional<Row> TableRows::next(size_t width) {
    for (std::string line; take_line(line);) {
        if (is_blank(line) || line.starts_with("```")) continue;  // As around a table that a chatbot wrote.
        if (Row row{.line = lines_taken_, .cells = split(line, width)}; row.filled() > 0) return row;
    }
    return {};
}

bool TableRows::take_line(std::string& line) {
    if (put_back_.empty()) {
        if (!stream_.take_line(line)) return false;
    } else {
        line = std::move(put_back_.front());
        put_back_.pop_front();
    }
    ++lines_taken_;
    return true;
}

bool TableRows::opens_a_quote(std::string_view line) const {
    const size_t quote = line.find('"');
    const std::string_view before = line.substr(0, quote);
    const size_t last = before.find_last_not_of(' ');
    return quote != std::string_view::npos && (last == std::string_view::npos || before[last] == separator_);
}

std::vector<std::string> TableRows::split(const std::string& first_line, size_t width) {
    constexpr size_t longest_row = 16 << 20;
    std::string whole = first_line;
    std::vector<std::string> further;
    std::string line;
    for (bool is_open = opens_a_quote(whole) && has_odd_quotes(whole);
         is_open && whole.size() < longest_row && take_line(line);) {
        is_open = !has_odd_quotes(line);
        (whole += '\n') += further.emplace_back(line);
    }
    if (std::vector<std::string> cells = parse(whole, separator_, Quotes::by_the_rules); !cells.empty()) return cells;

    lines_taken_ -= further.size();
    put_back_.insert(put_back_.begin(), further.begin(), further.end());
    std::vector<std::string> literal = parse(first_line, separator_, Quotes::as_text);
    return literal.size() == width ? literal : parse(first_line, separator_, Quotes::leniently);
}

}  // namespace parrotlet
