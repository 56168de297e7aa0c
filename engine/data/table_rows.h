// Splits delimited text into rows, with libcsv. A stray quotation mark spoils no row but its own.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "engine/text/text_file.h"

namespace parrotlet {

struct Row {
    size_t line = 0;  ///< Where it starts, counting from one.
    std::vector<std::string> cells;

    [[nodiscard]] size_t filled() const;
};

class TableRows {
public:
    TableRows(TextReader& stream, char separator) : stream_(stream), separator_(separator) {}

    /// The next that is not empty. Where its quotes can be read in several ways, `width` decides, unless it is zero.
    std::optional<Row> next(size_t width = 0);

private:
    bool take_line(std::string& line);
    std::vector<std::string> split(const std::string& first_line, size_t width);

    TextReader& stream_;
    char separator_;
    size_t lines_taken_ = 0;
    std::deque<std::string> put_back_;
};

}  // namespace parrotlet
