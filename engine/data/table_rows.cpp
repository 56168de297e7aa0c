#include "engine/data/table_rows.h"

#include <csv.h>

#include <algorithm>

namespace parrotlet {
namespace {

enum class Quotes : std::uint8_t { as_quotes, as_text };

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
    csv_init(&parser, 0);
    const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
    csv_set_blk_size(&parser, text.size() + 2);
    csv_set_delim(&parser, static_cast<unsigned char>(separator));
    if (quotes == Quotes::as_text) csv_set_quote(&parser, 0);
    const bool is_sound = csv_parse(&parser, text.data(), text.size(), on_cell, on_row, &result) == text.size() &&
                          csv_fini(&parser, on_cell, on_row, &result) == 0 && result.rows == 1;
    return is_sound ? std::move(result.cells) : std::vector<std::string>();
}

enum class Quoting : std::uint8_t { closed, open, broken };

/// How a line leaves its cell. Only a quotation mark at the start of a cell opens it, and only one at its end closes
/// it.
Quoting quoting_after(std::string_view line, char separator, bool is_open) {
    for (size_t at = line.find('"'); at != std::string_view::npos; at = line.find('"', at + 1)) {
        if (!is_open) {
            const size_t before = line.substr(0, at).find_last_not_of(' ');
            is_open = before == std::string_view::npos || line[before] == separator;
        } else if (line.substr(at).starts_with("\"\"")) {
            ++at;
        } else {
            const size_t after = line.find_first_not_of(' ', at + 1);
            if (after != std::string_view::npos && line[after] != separator) return Quoting::broken;
            is_open = false;
        }
    }
    return is_open ? Quoting::open : Quoting::closed;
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

std::vector<std::string> TableRows::split(const std::string& first_line, size_t width) {
    constexpr size_t longest_row = 16 << 20;
    std::string whole = first_line;
    std::vector<std::string> further;
    Quoting quoting = quoting_after(whole, separator_, false);
    for (std::string line; quoting == Quoting::open && whole.size() < longest_row && take_line(line);) {
        quoting = quoting_after(line, separator_, true);
        (whole += '\n') += further.emplace_back(line);
    }
    if (quoting == Quoting::closed) return parse(whole, separator_, Quotes::as_quotes);

    lines_taken_ -= further.size();
    put_back_.insert(put_back_.begin(), further.begin(), further.end());
    std::vector<std::string> literal = parse(first_line, separator_, Quotes::as_text);
    if (literal.size() == width) return literal;
    return parse(first_line, separator_, Quotes::as_quotes);
}

}  // namespace parrotlet
