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
    bool transposed = false;
    /// So many of its first rows are heads whose pairs for RoPE are neighbours, where ours are half a head apart.
    size_t paired_rows = 0;
    size_t head_size = 0;

    /// As the file has it.
    [[nodiscard]] std::vector<size_t> shape() const;
    /// Where it starts in the flat weights.
    [[nodiscard]] size_t offset() const { return parameter.offset + first_row * columns; }

    /// Where the file has one of its rows, unless it is transposed.
    [[nodiscard]] size_t stored_row(size_t row) const;
    [[nodiscard]] std::vector<float> from_stored(std::vector<float> values) const;
    [[nodiscard]] std::vector<float> to_stored(std::vector<float> values) const;
};

std::vector<Part> parts_of(const ModelConfig& config, Naming naming);

}  // namespace parrotlet
