// The one matrix-product kernel, for a single thread. Matmul and attention are both built on it.
//
// A tile of the result stays in registers while the kernel walks the depth. It broadcasts single elements of the left
// matrix, which may therefore have any layout, and loads vectors from panels of the right one.
#if defined(PARROTLET_CPU_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_PRODUCT_INL_H
#undef PARROTLET_CPU_PRODUCT_INL_H
#else
#define PARROTLET_CPU_PRODUCT_INL_H
#endif

#include <array>
#include <cstring>
#include <utility>

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

constexpr size_t tile_rows = 6;
constexpr size_t tile_vectors = lanes >= 16 ? 4 : 2;  // AVX-512 has twice the registers.
constexpr size_t panel_width = tile_vectors * lanes;

/// The left matrix: element (r, d) is at data[r · row_step + d · depth_step].
struct Left {
    const float* data;
    size_t row_step;
    size_t depth_step;

    static Left plain(Rows rows) { return {.data = rows.data, .row_step = rows.stride, .depth_step = 1}; }
    static Left transposed(Rows rows) { return {.data = rows.data, .row_step = 1, .depth_step = rows.stride}; }
    [[nodiscard]] Left from(size_t row, size_t depth) const {
        return {.data = data + row * row_step + depth * depth_step, .row_step = row_step, .depth_step = depth_step};
    }
};

/// The right matrix, in panels of `panel_width` columns: row d of panel p is at data + p · panel_step + d · depth_step.
struct Panels {
    const float* data;
    size_t panel_step;
    size_t depth_step;

    /// A row-major matrix as it lies, which is fast enough when it is small.
    static Panels in_place(Rows rows) {
        return {.data = rows.data, .panel_step = panel_width, .depth_step = rows.stride};
    }
    static size_t packed_size(size_t depth, size_t columns) { return depth * round_up(columns, panel_width); }
};

/// out = scale · product + bias + residual
struct Epilogue {
    Rows out;
    Rows residual;
    const float* bias = nullptr;
    float scale = 1;

    [[nodiscard]] Epilogue from(size_t row, size_t column) const {
        return {.out = out.from(row, column),
                .residual = residual.from(row, column),
                .bias = bias == nullptr ? nullptr : bias + column,
                .scale = scale};
    }
};

struct Extent {
    size_t rows;
    size_t columns;
    size_t depth;
};

/// Packs a [depth, columns] matrix so that each panel is contiguous.
inline Panels pack(Rows source, size_t depth, size_t columns, float* memory) {
    for (size_t d = 0; d < depth; ++d) {
        for (size_t column = 0; column < columns; column += panel_width) {
            std::memcpy(memory + column * depth + d * panel_width, source[d] + column, panel_width * sizeof(float));
        }
    }
    return {.data = memory, .panel_step = depth * panel_width, .depth_step = panel_width};
}

/// Writes four rows of four floats as four rows of a panel, transposed.
HWY_INLINE void transpose_square(Rows source, float* out) {
#if HWY_TARGET == HWY_SCALAR
    for (size_t index = 0; index < 16; ++index) out[index / 4 * panel_width + index % 4] = source[index % 4][index / 4];
#else
    const hn::FixedTag<float, 4> quad;
    const auto row = [&](size_t index) { return hn::LoadU(quad, source[index]); };
    const auto even_low = hn::InterleaveLower(quad, row(0), row(2));
    const auto odd_low = hn::InterleaveLower(quad, row(1), row(3));
    const auto even_high = hn::InterleaveUpper(quad, row(0), row(2));
    const auto odd_high = hn::InterleaveUpper(quad, row(1), row(3));
    hn::StoreU(hn::InterleaveLower(quad, even_low, odd_low), quad, out);
    hn::StoreU(hn::InterleaveUpper(quad, even_low, odd_low), quad, out + panel_width);
    hn::StoreU(hn::InterleaveLower(quad, even_high, odd_high), quad, out + 2 * panel_width);
    hn::StoreU(hn::InterleaveUpper(quad, even_high, odd_high), quad, out + 3 * panel_width);
#endif
}

/// Packs the transpose of a [columns, depth] matrix.
inline Panels pack_transposed(Rows source, size_t depth, size_t columns, float* memory) {
    const size_t square_columns = panel_width >= 4 ? columns / 4 * 4 : 0;
    const size_t square_depth = depth / 4 * 4;
    for (size_t column = 0; column < columns; ++column) {
        float* out = memory + column / panel_width * panel_width * depth + column % panel_width;
        const bool in_squares = column < square_columns;
        if (in_squares && column % 4 == 0) {
            for (size_t d = 0; d < square_depth; d += 4) {
                transpose_square({.data = source[column] + d, .stride = source.stride}, out + d * panel_width);
            }
        }
        for (size_t d = in_squares ? square_depth : 0; d < depth; ++d) out[d * panel_width] = source[column][d];
    }
    return {.data = memory, .panel_step = depth * panel_width, .depth_step = panel_width};
}

/// One tile: `height` rows by `width` vectors, of which the last may be partial.
template <size_t height, size_t width>
void multiply_tile(Left left, const float* right, size_t right_step, size_t columns, size_t depth,
                   const Epilogue& epilogue) {
    std::array<std::array<Vector, width>, height> sums;
    for (auto& row : sums) row.fill(splat(0));
    const float* column = left.data;
#pragma GCC unroll 2
    for (size_t d = 0; d < depth; ++d, column += left.depth_step, right += right_step) {
        std::array<Vector, width> loaded;
        for (size_t v = 0; v < width; ++v) loaded[v] = hn::LoadU(floats, right + v * lanes);
        for (size_t r = 0; r < height; ++r) {
            const Vector element = splat(column[r * left.row_step]);
            for (size_t v = 0; v < width; ++v) sums[r][v] = hn::MulAdd(element, loaded[v], sums[r][v]);
        }
    }

    const auto [out, residual, bias, scale] = epilogue;
#pragma GCC unroll 4
    for (size_t v = 0; v < width; ++v) {
        const auto finish = [&, out = out, residual = residual, bias = bias, scale = scale](auto part) {
            const Vector offset = plus_optional(splat(0), part, bias);
#pragma GCC unroll 6
            for (size_t r = 0; r < height; ++r) {
                part.store(out[r], plus_optional(hn::MulAdd(sums[r][v], splat(scale), offset), part, residual[r]));
            }
        };
        if (v + 1 < width || columns == width * lanes) {
            finish(Whole{v * lanes});
        } else {
            finish(Tail{.at = v * lanes, .count = columns - v * lanes});
        }
    }
}

template <size_t... index>
constexpr auto list_tiles(std::index_sequence<index...> /*indices*/) {
    return std::array{&multiply_tile<index / tile_vectors + 1, index % tile_vectors + 1>...};
}

inline void multiply(Left left, Panels right, Extent extent, const Epilogue& epilogue) {
    static constexpr auto tiles = list_tiles(std::make_index_sequence<tile_rows * tile_vectors>());
    for (size_t row = 0; row < extent.rows; row += tile_rows) {
        const size_t height = std::min(tile_rows, extent.rows - row);
        const float* panel = right.data;
        for (size_t column = 0; column < extent.columns; column += panel_width, panel += right.panel_step) {
            const size_t columns = std::min(panel_width, extent.columns - column);
            const auto tile = tiles[(height - 1) * tile_vectors + (columns - 1) / lanes];
            tile(left.from(row, 0), panel, right.depth_step, columns, extent.depth, epilogue.from(row, column));
        }
    }
}

/// Fewer rows than this do not repay the packing of a transposed matrix.
constexpr size_t rows_worth_packing = 4;

/// left · rightᵀ as plain dot products, for the few rows of decoding.
inline void multiply_by_rows(Rows left, Rows right, Extent extent, const Epilogue& epilogue) {
    for (size_t column = 0; column < extent.columns; ++column) {
        const float bias = epilogue.bias == nullptr ? 0 : epilogue.bias[column];
        for (size_t row = 0; row < extent.rows; ++row) {
            const float residual = epilogue.residual ? epilogue.residual[row][column] : 0;
            epilogue.out[row][column] = epilogue.scale * dot(left[row], right[column], extent.depth) + bias + residual;
        }
    }
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
