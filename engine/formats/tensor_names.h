// What each format calls our parameters, and how it lays them out. Reading and writing use the same tables.
#pragma once

#include "engine/model/parameters.h"

namespace parrotlet {

enum class Naming : std::uint8_t { parrotlet, hugging_face, gguf, genai };

/// The rows of one of our parameters that a file keeps as one tensor. A vector counts as a column.
struct Part {
    std::string name;  ///< Empty for a gain that the architecture lacks, which is one throughout.
    Parameter parameter;
    size_t first_row = 0;
    size_t rows = 0;
    size_t columns = 0;
    size_t experts = 0;  ///< If given, the file stacks so many matrices or vectors, and `transposed` is of each.
    bool transposed = false;
    /// So many of its first rows are heads whose pairs for RoPE are neighbours, where ours are half a head apart.
    /// Gates and up projections that take turns are like one such head.
    size_t paired_rows = 0;
    size_t head_size = 0;

    /// As the file has it.
    [[nodiscard]] std::vector<size_t> shape() const;
    [[nodiscard]] size_t rows_of_one() const { return experts != 0 ? rows / experts : rows; }
    /// Where it starts in the flat weights.
    [[nodiscard]] size_t offset() const { return parameter.offset + first_row * columns; }

    /// Where the file has one of its rows, unless it is transposed.
    [[nodiscard]] size_t stored_row(size_t row) const;
    [[nodiscard]] std::vector<float> from_stored(std::vector<float> values) const;
    [[nodiscard]] std::vector<float> to_stored(std::vector<float> values) const;
};

std::vector<Part> parts_of(const ModelConfig& config, Naming naming);

}  // namespace parrotlet
