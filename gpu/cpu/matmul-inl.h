// Matmul: divides the result between the threads. A narrow product goes to our own kernel, whose fused epilogue and
// light packing beat oneDNN there, and a wide one to oneDNN (docs/performance.md has the figures).
#if defined(PARROTLET_CPU_MATMUL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_MATMUL_INL_H
#undef PARROTLET_CPU_MATMUL_INL_H
#else
#define PARROTLET_CPU_MATMUL_INL_H
#endif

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

/// A strip of the left matrix stays in the first-level cache, and a block of the right one in the second.
constexpr size_t deepest_block = 384;
constexpr size_t floats_in_a_block = size_t{48} * 1024;

/// Gathers each strip of a transposed left matrix first, since its elements lie a whole row apart.
inline void multiply_transposed(Left left, Panels right, Extent extent, const Epilogue& epilogue) {
    constexpr size_t strip_step = 8;
    alignas(64) std::array<float, deepest_block * strip_step> strip;
    for (size_t row = 0; row < extent.rows; row += tile_rows) {
        for (size_t d = 0; d < extent.depth; ++d) {
            std::memcpy(&strip[d * strip_step], left.from(row, d).data, strip_step * sizeof(float));
        }
        multiply({.data = strip.data(), .row_step = 1, .depth_step = strip_step}, right,
                 {.rows = std::min(tile_rows, extent.rows - row), .columns = extent.columns, .depth = extent.depth},
                 epilogue.from(row, 0));
    }
}

inline void multiply_in_blocks(const Matmul& op, Region region, const Epilogue& epilogue) {
    const Rows a = rows_of(op.a);
    const Rows b = rows_of(op.b);
    const Left left = op.transpose_a ? Left::transposed(a) : Left::plain(a);
    const size_t depth = op.depth();
    const size_t block_depth = divide_up(depth, divide_up(depth, deepest_block));
    const size_t blocks = divide_up(region.columns * block_depth, floats_in_a_block);
    const size_t block_columns = round_up(divide_up(region.columns, blocks), panel_width);
    float* memory = thread_scratch(Panels::packed_size(block_depth, block_columns));

    for (size_t done = 0; done < region.columns; done += block_columns) {
        const size_t column = region.column + done;
        Epilogue block = epilogue.from(0, done);
        for (size_t d = 0; d < depth; d += block_depth) {
            const Extent extent{.rows = region.rows,
                                .columns = std::min(block_columns, region.columns - done),
                                .depth = std::min(block_depth, depth - d)};
            const Panels right = op.transpose_b
                                     ? pack_transposed(b.from(column, d), extent.depth, extent.columns, memory)
                                     : pack(b.from(d, column), extent.depth, extent.columns, memory);
            (op.transpose_a ? multiply_transposed : multiply)(left.from(region.row, d), right, extent, block);
            block = {.out = block.out, .residual = block.out, .scale = block.scale};  // Later blocks add to the first.
        }
    }
}

/// Applies whichever of a bias, GELU and a residual the product itself did not.
inline void finish_region(Rows product, Region region, const Epilogue& rest, bool gelu) {
    for (size_t row = 0; row < region.rows; ++row) {
        for_vectors(region.columns, [&](auto part) {
            const Vector x = plus_optional(part.load(product[row]), part, rest.bias);
            part.store(rest.out[row], plus_optional(gelu ? x * gelu_gate(x) : x, part, rest.residual[row]));
        });
    }
}

inline void multiply_wide(const Matmul& op, Region region, Epilogue epilogue) {
    const bool accumulates = epilogue.residual.data == epilogue.out.data;
    onednn_multiply({.a = op.transpose_a ? rows_of(op.a).from(0, region.row) : rows_of(op.a).from(region.row, 0),
                     .b = op.transpose_b ? rows_of(op.b).from(region.column, 0) : rows_of(op.b).from(0, region.column),
                     .out = epilogue.out,
                     .rows = region.rows,
                     .columns = region.columns,
                     .depth = op.depth(),
                     .transpose_a = op.transpose_a,
                     .transpose_b = op.transpose_b,
                     .scale = op.scale,
                     .accumulates = accumulates});
    if (accumulates) epilogue.residual = {};
    if (epilogue.bias != nullptr || epilogue.residual) finish_region(epilogue.out, region, epilogue, false);
}

inline void multiply_region(const Matmul& op, Region region) {
    const bool gelu = op.activation == Activation::gelu;
    const Rows out = rows_of(op.out).from(region.row, region.column);
    const Rows residual = rows_of(op.residual).from(region.row, region.column);
    const Epilogue epilogue{
        .out = op.before_activation ? rows_of(op.before_activation).from(region.row, region.column) : out,
        .residual = gelu ? Rows{} : residual,
        .bias = rows_of(op.bias).from(0, region.column).data,
        .scale = op.scale};
    constexpr size_t wide = 256;
    const bool decodes = op.out.rows < rows_worth_packing && op.transpose_b && !op.transpose_a;
    if (op.depth() >= wide && op.out.columns >= wide && (decodes || op.out.rows >= wide)) {
        multiply_wide(op, region, epilogue);
    } else if (decodes) {
        multiply_by_rows(rows_of(op.a).from(region.row, 0), rows_of(op.b).from(region.column, 0),
                         {.rows = region.rows, .columns = region.columns, .depth = op.depth()}, epilogue);
    } else {
        multiply_in_blocks(op, region, epilogue);
    }
    if (gelu) finish_region(epilogue.out, region, {.out = out, .residual = residual}, true);
}

inline void run(const Matmul& op, ThreadPool& pool) {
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
        if (region.rows != 0 && region.columns != 0) multiply_region(op, region);
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
