// CSV and TSV as people save them: finds the separator, the header and the columns, and then reads the rows.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "engine/data/columns.h"
#include "engine/data/readers.h"
#include "engine/data/table_rows.h"
#include "engine/real.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

using Names = std::vector<std::string>;

/// One way to read the start of a table.
struct Shape {
    char separator = ',';
    std::vector<Row> rows;  ///< From the header on, or from the first row of data if there is none.
    size_t rows_above = 0;
    bool has_header = true;
    std::optional<Columns> columns;

    [[nodiscard]] size_t width() const { return rows.front().cells.size(); }

    [[nodiscard]] auto merit() const {
        const double even = real(static_cast<size_t>(
                                std::ranges::count(rows, width(), [](const Row& row) { return row.cells.size(); }))) /
                            real(rows.size() + rows_above);
        return std::tuple(columns.has_value(), width() > 1 && even > 0.6, even, width());
    }

    [[nodiscard]] Names names() const {
        Names names = rows.front().cells;
        for (std::string& name : names) name = std::string(trimmed(name));
        return names;
    }
};

size_t commonest_width(const std::vector<Row>& rows) {
    std::map<size_t, size_t> counts;
    for (const Row& row : rows) ++counts[row.cells.size()];
    return std::ranges::max_element(counts.rbegin(), counts.rend(), {}, [](const auto& entry) { return entry.second; })
        ->first;
}

/// The header is the first row that names columns we know. Failing that, it is the first that looks like the rest.
Shape shape_with(char separator, std::string_view start, const Names& wanted) {
    TextReader stream(Input::of_memory({}, start), {});
    TableRows reader(stream, separator);
    Shape shape{.separator = separator};
    std::vector<Row>& rows = shape.rows;
    for (std::optional<Row> row; rows.size() < 100 && (row = reader.next());) rows.push_back(*row);
    if (rows.empty()) return shape;

    const size_t width = commonest_width(rows);
    const auto top = std::span(rows).first(std::min<size_t>(rows.size(), 20));
    const auto is_full = [&](const Row& row) { return row.cells.size() == width && 2 * row.filled() > width; };
    const auto names_columns = [&](const Row& row) {
        const auto columns = Columns::among(row.cells, wanted);
        return columns && (columns->question || row.filled() > 1 || width == 1 || &row == top.data());
    };
    const auto names_a_pair = [&](const Row& row) {
        return Columns::among(row.cells, wanted).value_or(Columns()).question.has_value();
    };
    auto header = std::ranges::find_if(top, names_a_pair);
    if (header == top.end()) header = std::ranges::find_if(top, names_columns);
    if (header != top.end()) shape.columns = Columns::among(header->cells, wanted);
    if (header == top.end()) header = std::ranges::find_if(top, is_full);
    shape.rows_above = header != top.end() ? static_cast<size_t>(header - top.begin()) : 0;
    rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(shape.rows_above));
    return shape;
}

size_t words_in(const std::string& cell) {
    return static_cast<size_t>(std::ranges::count(trimmed(cell), ' ')) + 1;
}

/// A column of sentences among others of numbers and dates needs no known name, unless those may be its answers.
void choose_the_only_prose(Shape& shape) {
    const auto is_letter = [](unsigned char byte) { return byte >= 128 || std::isalpha(byte) != 0; };
    std::set<size_t> with_words;
    size_t words = 0, questions = 0;
    for (const Row& row : std::span(shape.rows).subspan(1)) {
        for (size_t column = 0; column < std::min(shape.width(), row.cells.size()); ++column) {
            const std::string& cell = row.cells[column];
            if (std::ranges::none_of(cell, is_letter)) continue;
            with_words.insert(column);
            words += words_in(cell);
            questions += cell.ends_with('?') ? 1 : 0;
        }
    }
    const size_t rows = shape.rows.size() - 1;
    const bool is_prose = with_words.size() == 1 && words > 4 * rows;
    if (shape.width() > 1 && (!is_prose || 2 * questions > rows)) return;
    const size_t column = is_prose ? *with_words.begin() : 0;
    shape.columns = Columns{.text = column};
    shape.has_header = is_prose && words_in(shape.rows.front().cells[column]) <= 2;
}

/// Empty unless they are all numbers of columns.
std::vector<size_t> numbered(const Names& wanted, size_t width) {
    std::vector<size_t> indices;
    for (const std::string& name : wanted) {
        size_t number = 0;
        const char* const end = name.data() + name.size();
        if (std::from_chars(name.data(), end, number).ptr != end || number < 1 || number > width) return {};
        indices.push_back(number - 1);
    }
    return indices;
}

Shape shape_of(TextReader& stream, const Names& wanted) {
    const std::string_view start = stream.peek().substr(0, character_start(stream.peek(), 1 << 20));
    std::vector<Shape> shapes;
    for (const char separator : {'\t', ',', ';', '|'}) {
        if (Shape shape = shape_with(separator, start, wanted); !shape.rows.empty()) shapes.push_back(std::move(shape));
    }
    if (shapes.size() < 4) throw Unreadable(stream.name(), "it has no rows");
    Shape shape = std::ranges::max(shapes, {}, &Shape::merit);
    if (const std::vector<size_t> indices = numbered(wanted, shape.width()); !indices.empty()) {
        shape.has_header = shape.columns.has_value();
        shape.columns = Columns::at(indices);
    }
    if (!shape.columns) choose_the_only_prose(shape);
    return shape;
}

}  // namespace

void read_table(const Input& input, Collector& collector) {
    TextReader stream(input, collector.source.encoding);
    const Shape shape = shape_of(stream, collector.source.columns);
    Table table = shape.columns.value_or(Columns()).describe(input.name, shape.names());
    table.has_header = shape.has_header;
    table.may_lack_header = !Columns::among(table.names, {});
    collector.note(std::move(table));
    if (!shape.columns) throw Unreadable(input.name, columns_are_unclear(shape.names()));

    const size_t width = shape.width();
    const size_t first_line = shape.rows.front().line;
    TableRows rows(stream, shape.separator);
    while (std::optional<Row> row = rows.next(width)) {
        const auto place = [&] { return fmt::format("{}, line {}", input.name, row->line); };
        std::vector<std::string>& cells = row->cells;
        while (cells.size() > width && cells.back().empty()) cells.pop_back();
        if (row->line < first_line) {
            collector.leave_out(place(), "it is above the table");
        } else if (cells.size() > width) {
            collector.leave_out(place(), fmt::format("it has {} cells where the table has {}; put quotation marks "
                                                     "around a cell that contains the separator",
                                                     cells.size(), width));
        } else if (!shape.has_header || !std::ranges::equal(cells, shape.rows.front().cells)) {
            cells.resize(width);
            shape.columns->add_row(Cells(cells.begin(), cells.end()), place, collector);
        } else if (row->line > first_line) {
            collector.leave_out(place(), "it repeats the header");
        }
    }
}

}  // namespace parrotlet
