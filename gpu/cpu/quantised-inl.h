// x · weightsᵀ for quantised weights. x is rounded to 8 bits in the same groups, and the steps multiplied as integers.
//
// The kernel unpacks one group of a panel into registers, and passes all rows of x over it while their sums stay in the
// first-level cache. So a prompt pays for the unpacking once, and a single token streams the weights in order.
#if defined(PARROTLET_CPU_QUANTISED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_QUANTISED_INL_H
#undef PARROTLET_CPU_QUANTISED_INL_H
#else
#define PARROTLET_CPU_QUANTISED_INL_H
#endif

#include <numeric>

#include "gpu/cpu/integer_dot-inl.h"
#include "gpu/cpu/product-inl.h"
#include "gpu/panels.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

/// Some rows of x, in groups. Those of one depth lie together.
struct Inputs {
    void* groups;
    size_t rows;
    size_t depth;  ///< In groups.
};

/// A vector's worth of a panel's rows, in one group.
template <BlockFormat format>
struct WeightGroup {
    const std::int32_t* words;
    Vector scale;
    Vector second;  ///< The offset, or the scale of the second half.

    HWY_INLINE void find(const std::byte* block, const std::byte* group, size_t lane) {
        const auto* header = reinterpret_cast<const Half*>(block);
        scale = Whole{lane}.load(header);
        second = format.has_offset() ? Whole{lane}.load(header + panel_rows) : scale;
        if constexpr (format.has_factors()) {
            const hn::Rebind<std::int8_t, Integers> bytes;
            const auto* factors = reinterpret_cast<const std::int8_t*>(group) + lane;
            scale *= hn::ConvertTo(floats, hn::PromoteTo(integers, hn::LoadU(bytes, factors)));
            second *= hn::ConvertTo(floats, hn::PromoteTo(integers, hn::LoadU(bytes, factors + panel_rows)));
        }
        words = reinterpret_cast<const std::int32_t*>(group + panel_rows * format.factor_bytes()) + lane;
    }

    [[nodiscard]] HWY_INLINE Ints quad(size_t index) const {
        if (format.bits == 8) return word(index);
        const Ints low = (index < 4 ? word(index) : hn::ShiftRight<4>(word(index - 4))) & splat_bits(0x0f0f0f0f);
        if (format.bits == 4) return low;
        const HighBits high(format, index);
        const int up = 4 - static_cast<int>(high.shift);
        const Ints moved = up >= 0 ? hn::ShiftLeftSame(word(high.word), up) : hn::ShiftRightSame(word(high.word), -up);
        return hn::OrAnd(low, moved, splat_bits(high.mask << 4U));
    }

    /// Column c of the group goes to out[c].
    HWY_INLINE void dequantise(Rows out) const {
#pragma GCC unroll 32
        for (size_t column = 0; column < group_size; ++column) {
            const Ints steps =
                hn::ShiftRightSame(quad(column / 4), static_cast<int>(column % 4 * 8)) & splat_bits(0xff);
            const Vector centred = hn::ConvertTo(floats, steps) - splat(format.zero);
            Whole{0}.store(out[column], format.has_offset() ? hn::MulAdd(centred, scale, second)
                                                            : centred * (column < group_size / 2 ? scale : second));
        }
    }

private:
    [[nodiscard]] HWY_INLINE Ints word(size_t index) const { return hn::LoadU(integers, words + index * panel_rows); }
};

template <BlockFormat format>
void dequantise_groups(const Tensor& weights, size_t first, size_t columns, Rows out) {
    for (size_t row = 0; row < weights.rows; row += lanes) {
        const std::byte* panel =
            data_of<std::byte>(weights) + bytes_for(weights.type, row / panel_rows * panel_rows * weights.columns);
        for (size_t column = first; column < first + columns; column += group_size) {
            const std::byte* block = panel + column / format.size() * panel_rows * format.bytes();
            const size_t index = column / group_size % format.groups;
            WeightGroup<format> group;
            group.find(block, block + panel_rows * (format.header_bytes() + index * format.group_bytes()),
                       row % panel_rows);
            group.dequantise(out.from(column - first, row));
        }
    }
}

template <BlockFormat format, class Dot>
struct QuantisedProduct {
    /// A group of one row of x.
    struct InputGroup {
        std::array<std::int32_t, 8 * Dot::parts> quads;
        float scale;
        float sum;                           ///< Of the steps, which is what an offset multiplies.
        std::array<std::int32_t, 2> starts;  ///< −zero · that sum, or that of each half where they are scaled apart.
    };
    static constexpr size_t pieces = format.scales_halves() ? 2 : 1;

    static HWY_INLINE void quantise(const float* x, InputGroup& group) {
        constexpr size_t vectors = group_size / lanes;
        // As integers, magnitudes keep their order and NaN is the largest, so that it reaches the result.
        Ints largest = hn::Zero(integers);
        for (size_t v = 0; v < vectors; ++v)
            largest = hn::Max(largest, hn::BitCast(integers, hn::Abs(Whole{v * lanes}.load(x))));
        const Vector scale = hn::BitCast(floats, hn::MaxOfLanes(integers, largest)) * splat(1.0F / 127);
        const Vector inverse = splat(1) / hn::Max(scale, splat(std::numeric_limits<float>::min()));

        const hn::Rebind<std::int8_t, Integers> bytes;
        auto* out = reinterpret_cast<std::int8_t*>(group.quads.data());
        std::array<Ints, 2> sums{hn::Zero(integers), hn::Zero(integers)};
        for (size_t v = 0; v < vectors; ++v) {
            const Ints steps = hn::NearestInt(Whole{v * lanes}.load(x) * inverse);
            sums[pieces * v / vectors] += steps;
            const Ints sixteens = Dot::parts == 2 ? hn::ShiftRight<4>(steps + splat_bits(8)) : hn::Zero(integers);
            hn::StoreU(hn::DemoteTo(bytes, steps - hn::ShiftLeft<4>(sixteens)), bytes, out + v * lanes);
            if constexpr (Dot::parts == 2)
                hn::StoreU(hn::DemoteTo(bytes, sixteens), bytes, out + group_size + v * lanes);
        }
        group.scale = hn::GetLane(scale);
        for (size_t half = 0; half < pieces; ++half) {
            const std::int32_t sum = hn::GetLane(hn::SumOfLanes(integers, sums[half]));
            group.starts[half] = -format.zero * sum;
            group.sum = static_cast<float>(sum);
        }
    }

    static Inputs quantise_rows(Rows x, size_t rows, size_t depth, Scratch& memory) {
        auto* groups = memory.values<InputGroup>(rows * depth);
        for (size_t row = 0; row < rows; ++row) {
            for (size_t d = 0; d < depth; ++d) quantise(x[row] + d * group_size, groups[d * rows + row]);
        }
        return {.groups = groups, .rows = rows, .depth = depth};
    }

    /// sums[r] += inputs[r] · weights, for `height` rows whose sums lie a panel's width apart.
    template <size_t height, size_t width>
    static HWY_INLINE void add_tile(const std::array<WeightGroup<format>, width>& weights, const InputGroup* inputs,
                                    float* sums) {
        constexpr size_t count = height * width;
        constexpr size_t quads = 8 / pieces;
        std::array<Vector, count> products;
#pragma GCC unroll 2
        for (size_t half = 0; half < pieces; ++half) {
            std::array<Dot, count> dots;
#pragma GCC unroll 8
            for (size_t i = 0; i < count; ++i)
                dots[i].total = hn::Set(integers, format.has_offset() ? 0 : inputs[i / width].starts[half]);
#pragma GCC unroll 8
            for (size_t quad = half * quads; quad < (half + 1) * quads; ++quad) {
#pragma GCC unroll 8
                for (size_t i = 0; i < count; ++i)
                    dots[i].add(quad, weights[i % width].quad(quad), inputs[i / width].quads);
            }
#pragma GCC unroll 8
            for (size_t i = 0; i < count; ++i) {
                const Vector total = hn::ConvertTo(floats, dots[i].total);
                const WeightGroup<format>& own = weights[i % width];
                products[i] = half == 0 ? total * own.scale : hn::MulAdd(total, own.second, products[i]);
            }
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < count; ++i) {
            const InputGroup& input = inputs[i / width];
            if (format.has_offset()) products[i] = hn::MulAdd(weights[i % width].second, splat(input.sum), products[i]);
            const Whole part{i / width * panel_rows + i % width * lanes};
            part.store(sums, hn::MulAdd(products[i], splat(input.scale), part.load(sums)));
        }
    }

    /// sums = inputs · panelᵀ. With `one_row`, there is no loop over rows to get in the way of the stream.
    template <bool one_row>
    static void multiply(const std::byte* __restrict block, Inputs inputs, float* __restrict sums) {
        // Tiles that leave registers for the unpacked weights, or where there is nothing to unpack, that load least.
        constexpr size_t width = lanes >= 16 || one_row || Dot::parts == 2 ? 2 : 1;
        constexpr size_t height = 4 / Dot::parts;
        constexpr size_t ahead = 4096;  // Bytes. The processor's own prefetcher stops at the end of each page.
        constexpr size_t group_bytes = panel_rows * format.bytes() / format.groups;
        const size_t rows = one_row ? 1 : inputs.rows;
        std::fill_n(sums, rows * panel_rows, 0.0F);
        const auto* x = static_cast<const InputGroup*>(inputs.groups);
        for (size_t d = 0; d < inputs.depth; d += format.groups, block += panel_rows * format.bytes()) {
            const std::byte* group = block + panel_rows * format.header_bytes();
#pragma GCC unroll 1
            for (size_t index = 0; index < format.groups;
                 ++index, x += rows, group += panel_rows * format.group_bytes()) {
#pragma GCC unroll 32
                for (size_t line = 0; line < group_bytes; line += 64) __builtin_prefetch(group + ahead + line);
#pragma GCC unroll 1
                for (size_t lane = 0; lane < panel_rows; lane += width * lanes) {
                    std::array<WeightGroup<format>, width> weights;
#pragma GCC unroll 2
                    for (size_t v = 0; v < width; ++v) weights[v].find(block, group, lane + v * lanes);
                    size_t row = 0;
                    for (; row + height <= rows; row += height)
                        add_tile<height>(weights, x + row, sums + row * panel_rows + lane);
                    for (; row < rows; ++row) add_tile<1>(weights, x + row, sums + row * panel_rows + lane);
                }
            }
        }
    }
};

/// What differs between the formats.
struct QuantisedKernel {
    template <class Product>
    constexpr explicit QuantisedKernel(Product /*product*/)
        : quantise(&Product::quantise_rows),
          multiply_one(&Product::template multiply<true>),
          multiply_many(&Product::template multiply<false>) {}

    Inputs (*quantise)(Rows, size_t, size_t, Scratch&);
    void (*multiply_one)(const std::byte*, Inputs, float*);
    void (*multiply_many)(const std::byte*, Inputs, float*);
};

template <template <size_t> class Dot>
constexpr auto quantised_kernels = []<size_t... index>(std::index_sequence<index...>) {
    return std::array{QuantisedKernel(QuantisedProduct<block_formats[index], Dot<block_formats[index].bits>>())...};
}(std::make_index_sequence<block_formats.size()>());

/// Each task rounds its own rows of x, and multiplies them with a stretch of the panels.
inline void multiply_with(const QuantisedKernel& kernel, const Matmul& op, ThreadPool& pool) {
    constexpr size_t tallest_strip = 64;
    const size_t strip_rows = round_up(divide_up(op.out.rows, divide_up(op.out.rows, tallest_strip)), 4);
    const size_t strips = divide_up(op.out.rows, strip_rows);
    const size_t panels = divide_up(op.out.columns, panel_rows);
    const size_t across = std::min(pool.size() / std::gcd(pool.size(), strips), panels);
    const size_t depth = op.depth() / group_size;
    const size_t panel_bytes = bytes_for(op.b.type, panel_rows * op.depth());
    const Epilogue epilogue{.out = rows_of(op.out), .residual = rows_of(op.residual), .bias = data_of(op.bias)};

    pool.run(strips * across, [&](size_t task) {
        thread_local Scratch memory;
        alignas(64) std::array<float, tallest_strip * panel_rows> sums;
        const size_t row = task / across * strip_rows;
        const size_t rows = std::min(strip_rows, op.out.rows - row);
        const Inputs inputs = kernel.quantise(rows_of(op.a).from(row, 0), rows, depth, memory);
        const auto multiply = rows == 1 ? kernel.multiply_one : kernel.multiply_many;
        const size_t end = panels * (task % across + 1) / across;
        for (size_t panel = panels * (task % across) / across; panel < end; ++panel) {
            const size_t column = panel * panel_rows;
            const Epilogue own = epilogue.from(row, column);
            for (size_t r = 0; r < rows; ++r) {
                for (size_t at = 0; at < panel_rows; at += Lookahead::line) {
                    __builtin_prefetch(own.out[r] + at, 1, 2);
                    if (own.residual) __builtin_prefetch(own.residual[r] + at, 0, 2);
                }
            }
            multiply(data_of<std::byte>(op.b) + panel * panel_bytes, inputs, sums.data());
            add_rest({.data = sums.data(), .stride = panel_rows}, rows, std::min(panel_rows, op.out.columns - column),
                     own, op.activation);
        }
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
