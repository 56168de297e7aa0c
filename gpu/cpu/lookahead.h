// Memory that the next piece of work will read. The product kernel, which leaves the memory idle, fetches it a little
// at a time.
#pragma once

#include <algorithm>
#include <array>

#include "gpu/cpu/host_buffer.h"

namespace parrotlet::gpu::cpu {

class Lookahead {
public:
    static constexpr size_t line = 16;  ///< Floats in a line of the cache.
    static constexpr size_t patch_width = 3 * line;

    struct Patch {
        Rows start;
        size_t rows = 0;
    };

    /// Queues a matrix, if there is room.
    void add(Rows start, size_t rows, size_t columns) {
        if (count_ < matrices_.size() && rows != 0 && columns != 0)
            matrices_[count_++] = {.start = start, .rows = rows, .columns = columns};
    }

    /// The next stretch, `patch_width` wide. It has no rows once all is taken.
    Patch take(size_t most_rows) {
        if (current_ == count_) return {};
        const Matrix& matrix = matrices_[current_];
        const Patch patch{.start = matrix.start.from(row_, column_), .rows = std::min(most_rows, matrix.rows - row_)};
        column_ += patch_width;
        if (column_ >= matrix.columns) column_ = 0, row_ += patch.rows;
        if (row_ == matrix.rows) row_ = 0, ++current_;
        return patch;
    }

private:
    struct Matrix {
        Rows start;
        size_t rows, columns;
    };

    std::array<Matrix, 2> matrices_{};
    size_t count_ = 0;
    size_t current_ = 0;
    size_t row_ = 0;
    size_t column_ = 0;
};

}  // namespace parrotlet::gpu::cpu
