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

#include "gpu/cpu/lookahead.h"
#include "gpu/cpu/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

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

/// The epilogue of a product that is already scaled, and then any activation.
HWY_NOINLINE inline void add_rest(Rows product, size_t rows, size_t columns, Epilogue rest,
                                  Activation activation = Activation::none) {
    for (size_t row = 0; row < rows; ++row) {
        for_vectors(columns, [&](auto part) {
            Vector x = plus_optional(plus_optional(part.load(product[row]), part, rest.bias), part, rest.residual[row]);
            if (activation == Activation::gelu) x *= gelu_gate(x);
            if (activation == Activation::squared_relu) x *= hn::ZeroIfNegative(x);
            part.store(rest.out[row], x);
        });
    }
}

/// Takes the epilogue by value, so that no store can reach it and it stays in registers.
template <size_t height, size_t width>
HWY_INLINE void finish_tile(const std::array<std::array<Vector, width>, height>& sums, size_t columns,
                            Epilogue epilogue) {
    const auto finish = [&](const auto& finish_vector) {
#pragma GCC unroll 8
        for (size_t r = 0; r < height; ++r) {
#pragma GCC unroll 4
            for (size_t v = 0; v < width; ++v) finish_vector(r, v, sums[r][v] * splat(epilogue.scale));
        }
    };
    if (columns < width * lanes || epilogue.bias != nullptr) {
        alignas(64) std::array<float, height * width * lanes> tile;
        finish([&](size_t r, size_t v, Vector sum) { hn::Store(sum, floats, &tile[(r * width + v) * lanes]); });
        add_rest({.data = tile.data(), .stride = width * lanes}, height, columns, epilogue);
    } else if (epilogue.residual) {
        finish([&](size_t r, size_t v, Vector sum) {
            Whole{v * lanes}.store(epilogue.out[r], sum + Whole{v * lanes}.load(epilogue.residual[r]));
        });
    } else {
        finish([&](size_t r, size_t v, Vector sum) { Whole{v * lanes}.store(epilogue.out[r], sum); });
    }
}

/// One tile: `height` rows by `width` vectors, of which the last may be partial.
template <class Words, size_t height, size_t width>
HWY_NOINLINE void multiply_tile(Left left, const float* right, size_t right_step, size_t columns, size_t words,
                                const Epilogue& epilogue, Lookahead& ahead) {
    std::array<std::array<Vector, width>, height> sums;
    for (size_t r = 0; r < height; ++r) {
        for (size_t v = 0; v < width; ++v) sums[r][v] = splat(0);
        for (size_t column = 0; column < width * lanes; column += Lookahead::line) {
            __builtin_prefetch(epilogue.out[r] + column, 1);
            if (epilogue.residual.data != epilogue.out.data && epilogue.residual)
                __builtin_prefetch(epilogue.residual[r] + column);
        }
    }
    const auto add_word = [&]() __attribute__((always_inline)) {
        std::array<Vector, width> loaded;
        for (size_t v = 0; v < width; ++v) loaded[v] = hn::LoadU(floats, right + v * lanes);
        for (size_t r = 0; r < height; ++r) {
            const Vector element = splat(left.data[r * left.row_step]);
            for (size_t v = 0; v < width; ++v) sums[r][v] = Words::multiply_add(element, loaded[v], sums[r][v]);
        }
        left.data += left.depth_step;
        right += right_step;
    };
    constexpr size_t words_a_fetch = 6;
    const auto [patch, patch_rows] = ahead.take(words / words_a_fetch);
    for (size_t row = 0; row < patch_rows; ++row) {
        for (size_t column = 0; column < Lookahead::patch_width; column += Lookahead::line)
            __builtin_prefetch(patch[row] + column, 0, 2);
#pragma GCC unroll 2
        for (size_t word = 0; word < words_a_fetch; ++word) add_word();
    }
#pragma GCC unroll 2
    for (size_t word = patch_rows * words_a_fetch; word < words; ++word) add_word();

    finish_tile(sums, columns, epilogue);
}

/// One panel, from top to bottom, in the tallest tiles that fit the registers.
template <class Words, size_t width>
void multiply_panel(Left left, const float* right, size_t right_step, Extent extent, Epilogue epilogue,
                    Lookahead& ahead) {
    const auto take_tiles = [&]<size_t height>() {
        for (; extent.rows >= height; extent.rows -= height) {
            multiply_tile<Words, height, width>(left, right, right_step, extent.columns,
                                                divide_up(extent.depth, Words::numbers), epilogue, ahead);
            left.data += height * left.row_step;
            epilogue = epilogue.from(height, 0);
        }
    };
    take_tiles.template operator()<width == widest_panel ? 6 : 8>();
    take_tiles.template operator()<4>();
    take_tiles.template operator()<2>();
    take_tiles.template operator()<1>();
}

template <class Words>
void multiply(Left left, Panels right, Extent extent, const Epilogue& epilogue, Lookahead ahead = {}) {
    static constexpr auto by_width = []<size_t... index>(std::index_sequence<index...>) {
        return std::array{&multiply_panel<Words, index + 1>...};
    }(std::make_index_sequence<widest_panel>());
    for (size_t column = 0; column < extent.columns; column += right.width, right.data += right.panel_step) {
        const Extent part{
            .rows = extent.rows, .columns = std::min(right.width, extent.columns - column), .depth = extent.depth};
        by_width[(part.columns - 1) / lanes](left, right.data, right.depth_step, part, epilogue.from(0, column), ahead);
    }
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
