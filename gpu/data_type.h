// The types of a tensor's elements, and the one description of each quantised type that every kernel works from.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace parrotlet::gpu {

/// `bf16` is only a precision: tensors stay f32, and the operands of products are rounded on the way in.
/// The quantised types are for weights alone. They hold the numbers of ggml's, laid out as panels.h says.
enum class DataType : std::uint8_t { f32, f16, i32, bf16, q4_0, q4_1, q5_0, q5_1, q8_0, q4_k, q5_k, q6_k };

constexpr DataType stored_as(DataType precision) {
    return precision == DataType::bf16 ? DataType::f32 : precision;
}

/// A quantised type is addressed in words of four bytes.
constexpr size_t size_of(DataType type) {
    return type == DataType::f16 ? 2 : 4;
}

constexpr size_t group_size = 32;  ///< Neighbours in a row that are quantised together.
constexpr size_t panel_rows = 32;  ///< Rows that are interleaved.

/// A block is one group of unsigned steps, or eight. It has an f16 scale, and either an f16 offset or a `zero`:
///
///     with an offset   weight = scale · first factor · step + offset · second factor
///     without          weight = scale · the factor of its half of the group · (step − zero)
///
/// In a block of eight, each group has two 8-bit factors. Otherwise they are one.
struct BlockFormat {
    size_t bits;
    int zero;
    size_t groups;

    [[nodiscard]] constexpr bool has_offset() const { return zero == 0; }
    [[nodiscard]] constexpr bool has_factors() const { return groups > 1; }
    [[nodiscard]] constexpr bool scales_halves() const { return has_factors() && !has_offset(); }
    [[nodiscard]] constexpr size_t size() const { return groups * group_size; }

    [[nodiscard]] constexpr size_t header_bytes() const { return has_offset() ? 4 : 2; }
    [[nodiscard]] constexpr size_t factor_bytes() const { return has_factors() ? 2 : 0; }
    [[nodiscard]] constexpr size_t group_bytes() const { return factor_bytes() + group_size * bits / 8; }
    [[nodiscard]] constexpr size_t bytes() const { return header_bytes() + groups * group_bytes(); }
};

/// In the order of DataType, from q4_0.
constexpr std::array<BlockFormat, 8> block_formats{
    {{4, 8, 1}, {4, 0, 1}, {5, 16, 1}, {5, 0, 1}, {8, 128, 1}, {4, 0, 8}, {5, 0, 8}, {6, 32, 8}}};

constexpr bool is_quantised(DataType type) {
    return type >= DataType::q4_0;
}
constexpr size_t index_of_format(DataType type) {
    return static_cast<size_t>(type) - static_cast<size_t>(DataType::q4_0);
}
constexpr BlockFormat block_format(DataType type) {
    return block_formats[index_of_format(type)];
}

constexpr size_t bytes_for(DataType type, size_t elements) {
    if (!is_quantised(type)) return elements * size_of(type);
    return elements / block_format(type).size() * block_format(type).bytes();
}

}  // namespace parrotlet::gpu
