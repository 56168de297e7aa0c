// Matmul: divides the result between the threads, and each part into blocks that fit the cache.
// A wide product in f32 goes to oneDNN, and the rest to our own kernel (docs/performance.md has the figures).
#if defined(PARROTLET_CPU_MATMUL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_MATMUL_INL_H
#undef PARROTLET_CPU_MATMUL_INL_H
#else
#define PARROTLET_CPU_MATMUL_INL_H
#endif

#include "gpu/cpu/few_rows-inl.h"
#include "gpu/cpu/kernels.h"
#include "gpu/cpu/onednn.h"
#include "gpu/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

/// A rectangle of the result.
struct Region {
    size_t row;
    size_t rows;
    size_t column;
    size_t columns;
};

/// A block of the right matrix stays in the second-level cache, while strips of the left one pass over it.
constexpr size_t deepest_block = 384;  // In words.
constexpr size_t words_in_a_block = size_t{6} * 1024 * lanes;
constexpr size_t strip_rows = 3 * lanes;

/// One operand of a product, addressed by its outer dimension and the depth, whichever way it is stored.
struct Factor {
    Rows stored;
    size_t outer;
    size_t depth;
    bool depth_is_down;
    size_t in_a_float = 1;  ///< Two for f16, whose `stored` then serves only to fetch ahead.

    [[nodiscard]] Rows from(size_t first, size_t d) const {
        return depth_is_down ? stored.from(d, first / in_a_float) : stored.from(first, d / in_a_float);
    }

    /// Whatever part of this block exists.
    void queue(Lookahead& ahead, size_t first, size_t count, size_t d, size_t deep) const {
        if (first >= outer || d >= depth) return;
        count = std::min(count, outer - first);
        deep = std::min(deep, depth - d);
        ahead.add(from(first, d), depth_is_down ? deep : count, (depth_is_down ? count : deep) / in_a_float);
    }
};

inline Factor left_factor(const Matmul& op, Region region) {
    Factor a{.stored = rows_of(op.a), .outer = region.rows, .depth = op.depth(), .depth_is_down = op.transpose_a};
    a.stored = a.from(region.row, 0);
    return a;
}

inline Factor right_factor(const Matmul& op, Region region) {
    Factor b{.stored = rows_of(op.b),
             .outer = region.columns,
             .depth = op.depth(),
             .depth_is_down = !op.transpose_b,
             .in_a_float = sizeof(float) / size_of(op.b.type)};
    b.stored.stride /= b.in_a_float;
    b.stored = b.from(region.column, 0);
    return b;
}

inline size_t even_parts(size_t whole, size_t largest, size_t unit) {
    return round_up(divide_up(whole, divide_up(whole, largest)), unit);
}

/// The block of `b` at this column of the result and this depth.
template <class Words>
Panels pack_right(const Matmul& op, size_t column, size_t d, Extent extent) {
    thread_local Scratch memory, widened;
    if (is_quantised(op.b.type)) {
        const size_t first = column / group_size * group_size;
        const size_t columns = round_up(column + extent.columns, group_size) - first;
        const size_t stride = round_up(extent.depth, panel_rows) + lanes;
        const Rows turned{.data = widened.floats(columns * stride), .stride = stride};
        dequantise_transposed(op.b.slice_rows(d, extent.depth), first, columns, turned.data, stride);
        return pack_transposed<Words>(turned.from(column - first, 0), extent.depth, extent.columns, memory);
    }
    Panels panels{};
    with_rows(op.b, [&](auto b) {
        panels = op.transpose_b ? pack_transposed<Words>(b.from(column, d), extent.depth, extent.columns, memory)
                                : pack<Words>(b.from(d, column), extent.depth, extent.columns, memory);
    });
    return panels;
}

template <class Words>
void multiply_in_blocks(const Matmul& op, Region region, const Epilogue& epilogue) {
    thread_local Scratch left_memory;
    const size_t depth = op.depth();
    const Factor a = left_factor(op, region);
    const Factor b = right_factor(op, region);
    const size_t block_depth = even_parts(depth, deepest_block * Words::numbers,
                                          is_quantised(op.b.type) ? panel_rows : Words::numbers * lanes);
    const size_t block_columns =
        even_parts(b.outer, words_in_a_block * Words::numbers / block_depth, widest_panel * lanes);
    const size_t depth_blocks = divide_up(depth, block_depth);
    const size_t strips = divide_up(a.outer, strip_rows);
    const auto column_of = [&](size_t block) { return block / depth_blocks * block_columns; };
    const auto depth_of = [&](size_t block) { return block % depth_blocks * block_depth; };

    for (size_t block = 0; column_of(block) < b.outer; ++block) {
        const size_t column = column_of(block);
        const size_t d = depth_of(block);
        Extent extent{.columns = std::min(block_columns, b.outer - column), .depth = std::min(block_depth, depth - d)};
        const Panels right = pack_right<Words>(op, region.column + column, d, extent);
        Epilogue finish = epilogue.from(0, column);
        if (d > 0)
            finish = {.out = finish.out, .residual = finish.out, .scale = finish.scale};  // Adds to the earlier depths.

        for (size_t strip = 0; strip < strips; ++strip) {
            const size_t row = strip * strip_rows;
            extent.rows = std::min(strip_rows, a.outer - row);
            const Left left = a.depth_is_down
                                  ? pack_left_transposed<Words>(a.from(row, d), extent.rows, extent.depth, left_memory)
                                  : pack_left<Words>(a.from(row, d), extent.rows, extent.depth, left_memory);
            // The next strip, and this strip's share of the next block.
            Lookahead ahead;
            a.queue(ahead, (strip + 1) % strips * strip_rows, strip_rows, depth_of(block + (strip + 1) / strips),
                    block_depth);
            const size_t share =
                round_up(divide_up(block_depth, strips), b.depth_is_down ? 1 : Lookahead::patch_width * b.in_a_float);
            if (strip * share < block_depth && !is_quantised(op.b.type))
                b.queue(ahead, column_of(block + 1), block_columns, depth_of(block + 1) + strip * share, share);
            multiply<Words>(left, right, extent, finish.from(row, 0), ahead);
        }
    }
}

inline void multiply_wide(const Matmul& op, Region region, Epilogue epilogue) {
    const bool accumulates = epilogue.residual.data == epilogue.out.data;
    onednn_multiply({.a = left_factor(op, region).stored,
                     .b = right_factor(op, region).stored,
                     .out = epilogue.out,
                     .rows = region.rows,
                     .columns = region.columns,
                     .depth = op.depth(),
                     .transpose_a = op.transpose_a,
                     .transpose_b = op.transpose_b,
                     .scale = op.scale,
                     .accumulates = accumulates});
    if (accumulates) epilogue.residual = {};
    if (epilogue.bias != nullptr || epilogue.residual) add_rest(epilogue.out, region.rows, region.columns, epilogue);
}

/// a · bᵀ as plain dot products.
inline void multiply_by_rows(const Matmul& op, Region region, const Epilogue& epilogue) {
    thread_local Scratch memory;
    const size_t stride = round_up(region.columns, lanes);
    const Rows products{.data = memory.floats(region.rows * stride), .stride = stride};
    const Rows a = rows_of(op.a).from(region.row, 0);
    with_rows(op.b, [&](auto b) {
        for_row_blocks(region.columns, [&](size_t first, auto count) {
            const auto block = b.from(region.column + first, 0);
            Fetcher ahead(block, region.rows * divide_up(op.a.columns, lanes));
            for (size_t row = 0; row < region.rows; ++row) {
                const Vector sums = dots(a[row], block, count, op.a.columns, ahead);
                Whole{first}.store(products[row], sums * splat(op.scale));
            }
        });
    });
    add_rest(products, region.rows, region.columns, epilogue);
}

template <class Words>
void multiply_region(const Matmul& op, Region region) {
    const Rows out = rows_of(op.out).from(region.row, region.column);

    const Epilogue epilogue{
        .out = op.before_activation ? rows_of(op.before_activation).from(region.row, region.column) : out,
        .residual = rows_of(op.residual).from(region.row, region.column),
        .bias = rows_of(op.bias).from(0, region.column).data,
        .scale = op.scale};
    constexpr size_t wide = 256;
    if (op.out.rows < rows_worth_packing && op.transpose_b && !op.transpose_a) {
        multiply_by_rows(op, region, epilogue);
    } else if (std::min({op.depth(), op.out.columns, op.out.rows}) >= wide && Words::numbers == 1 &&
               op.b.type == DataType::f32) {
        multiply_wide(op, region, epilogue);
    } else {
        multiply_in_blocks<Words>(op, region, epilogue);
    }
    if (op.activation != Activation::none)
        add_rest(epilogue.out, region.rows, region.columns, {.out = out}, op.activation);
}

template <class Words>
void share_product(const Matmul& op, ThreadPool& pool) {
    constexpr size_t tile_rows = 8;
    constexpr size_t panel_width = 2 * lanes;
    const size_t strips = divide_up(op.out.rows, tile_rows);
    const size_t panels = divide_up(op.out.columns, panel_width);
    constexpr size_t worth_a_thread = 1 << 15;
    const size_t tasks = std::clamp<size_t>(op.out.size() * op.depth() / worth_a_thread, 1, pool.size());

    // Each task reads its rows of `a` and packs its columns of `b`, so the squarest regions cost least.
    size_t across = 1;
    const auto cost = [&](size_t parts) {
        return divide_up(strips, tasks / parts) * tile_rows + divide_up(panels, parts) * panel_width;
    };
    for (size_t parts = 2; parts <= tasks; ++parts) {
        if (tasks % parts == 0 && cost(parts) < cost(across)) across = parts;
    }
    const size_t down = tasks / across;

    pool.run(tasks, [&](size_t task) {
        const auto row_at = [&](size_t part) { return std::min(strips * part / down * tile_rows, op.out.rows); };
        const auto column_at = [&](size_t part) {
            return std::min(panels * part / across * panel_width, op.out.columns);
        };
        const size_t row = row_at(task / across);
        const size_t column = column_at(task % across);
        const Region region{.row = row,
                            .rows = row_at(task / across + 1) - row,
                            .column = column,
                            .columns = column_at(task % across + 1) - column};
        if (region.rows != 0 && region.columns != 0) multiply_region<Words>(op, region);
    });
}

template <class Words>
void multiply_one(const Matmul& op, ThreadPool& pool) {
    is_quantised(op.b.type) && op.transpose_b ? multiply_quantised(op, pool) : share_product<Words>(op, pool);
}

template <class Words>
void multiply_by_expert(const Matmul& op, ThreadPool& pool) {
    expect(!op.transpose_a || op.residual == op.out, "an expert without rows has nothing to write");
    const auto* bounds = data_of<std::uint32_t>(op.bounds);
    for (size_t expert = 0; expert < op.batch; ++expert) {
        if (const size_t count = bounds[expert + 1] - bounds[expert]; count != 0)
            multiply_one<Words>(op.member(expert, bounds[expert], count), pool);
    }
}

template <class Words>
void run(const Matmul& op, ThreadPool& pool, Words /*format*/) {
    if (op.bounds) {
        multiply_by_expert<Words>(op, pool);
    } else if (op.batch == 1) {  // A member is a copy, and the streams would contend for its buffers' counts.
        multiply_one<Words>(op, pool);
    } else {
        for (size_t index = 0; index < op.batch; ++index) multiply_one<Words>(op.member(index), pool);
    }
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
