// Chooses the tiles of matmul and attention, for the size of the op and the limits of the device.
#include <algorithm>

#include "gpu/vulkan/lowering.h"

namespace parrotlet::gpu::vulkan {
namespace {

/// The form of the shaders follows the types of the tensors.
struct Form {
    Form(Dispatch& dispatch, const Kernels& kernels) {
        const auto is_half = [](const Tensor* operand) { return operand->type == DataType::f16; };
        if (std::ranges::any_of(dispatch.operands(), is_half)) type = DataType::f16;
        expect(type == DataType::f32 || kernels.for_f16, "this device has no f16");
        products = type == DataType::f16 ? *kernels.for_f16 : kernels.for_f32;
        const Fragment& fragment = products.fragment;
        dispatch.options = {fragment.crew, fragment.rows, fragment.columns, fragment.depth};
        if (products.cooperative) dispatch.subgroup_size = fragment.crew;
    }

    DataType type = DataType::f32;
    Products products;
};

size_t tiles_in(const Matmul& op, const Tile& tile) {
    return tiles_down(op, tile.rows) * divide_up(op.out.columns, tile.columns);
}

/// A weight's gradient has few tiles and a great depth. Splitting the depth gives every core some work.
/// The split ignores which tile is chosen, so that timings never change a result.
size_t parts_of_the_depth(const Matmul& op, const Target& target) {
    constexpr size_t shallowest_part = 256;
    const bool can_split = !op.bias && !op.divides_result() && op.activation == Activation::none &&
                           (!op.residual || op.residual == op.out);
    const size_t most_parts = can_split ? std::min(op.depth() / shallowest_part,
                                                   target.limits.binding_bytes / 2 / (op.out.size() * sizeof(float)))
                                        : 1;
    return std::max<size_t>(std::min(groups_to_fill(target) / tiles_in(op, {.rows = 128, .columns = 128}), most_parts),
                            1);
}

/// A large tile is the fastest, unless it overhangs the edges or leaves cores idle.
Tile best_tile(const Matmul& op, size_t parts, const Products& products, const Target& target) {
    return std::ranges::min(products.tiles, {}, [&](const Tile& tile) {
        const size_t groups = std::max(parts * tiles_in(op, tile), groups_to_fill(target));
        return static_cast<double>(groups * tile.rows * tile.columns) / tile.flops_per_second;
    });
}

/// Completes a kernel of shaders/attention.glsl, with a group for some rows of each head of `owned`.
template <class AttentionOp>
Dispatch with_strips(Dispatch dispatch, const AttentionOp& op, const Tensor& owned, const Target& target) {
    constexpr size_t step = 32;
    constexpr size_t owned_blocks = std::is_same_v<AttentionOp, Attention> ? 1 : 2;
    const Form form(dispatch, target.kernels);
    const Products& products = form.products;
    const Fragment& fragment = products.fragment;
    const auto threads_for = [&](size_t rows) { return rows / fragment.rows * fragment.crew; };
    const auto fits = [&](size_t rows, size_t chunk) {
        const size_t threads = threads_for(rows);
        const size_t about_rows = threads * fragment.own_quads() * 4 + step * 16;
        return threads <= std::min<size_t>(target.limits.threads, 256) &&
               products.staged_bytes(owned_blocks * rows + 2 * step, chunk, form.type) +
                       products.staged_bytes(rows, step, form.type) + products.tray_bytes(threads) + about_rows <=
                   target.limits.shared_bytes;
    };

    // A wider chunk would hold more sums than there are registers, and each further chunk repeats the scores.
    const auto unit = std::max<size_t>({fragment.columns, fragment.depth, 8});
    size_t chunks = divide_up(op.head_size, std::max(64 * fragment.crew / fragment.rows, unit));
    const auto chunk = [&] { return round_up(divide_up(op.head_size, chunks), unit); };
    while (chunk() > unit && !fits(32, chunk())) ++chunks;
    size_t rows = std::max(std::min<size_t>(std::bit_ceil(op.length), 64), fragment.rows);
    while (rows > fragment.rows && !fits(rows, chunk())) rows /= 2;

    const size_t sequences = op.q.rows / op.length;
    dispatch.groups = sequences * divide_up(op.length, rows) * (owned.columns / op.head_size) * chunks;
    dispatch.threads = threads_for(rows);
    dispatch.options.insert(dispatch.options.end(), {chunk(), chunks});
    dispatch.arguments = {op.head_size, op.length, op.window, sequences};
    dispatch.column_step = op.head_size;
    return dispatch;
}

}  // namespace

void lower_product(const Matmul& op, const Target& target, DispatchList& list) {
    if (lower_for_decoding(op, target, list)) return;
    const size_t parts = parts_of_the_depth(op, target);
    const size_t members = op.divides_result() ? 1 : op.batch;
    const Tensor out = parts == 1 ? op.out : list.scratch(parts * op.out.rows, op.out.columns);
    Dispatch dispatch{.shader = "matmul",
                      .reads = {op.a, op.b, op.bias, parts == 1 ? op.residual : Tensor{}, op.bounds},
                      .writes = {out, op.before_activation},
                      .arguments = {op.scale, op.out.rows / members, op.depth(), parts, members},
                      .label = name_of(op),
                      .flops = flops_of(op)};
    const Products products = Form(dispatch, target.kernels).products;
    const Tile tile = best_tile(op, parts, products, target);
    dispatch.groups = parts * tiles_in(op, tile);
    dispatch.threads = products.threads(tile);
    dispatch.options.insert(dispatch.options.end(),
                            {tile.rows, tile.columns, tile.patch_rows, tile.patch_columns, products.slab(),
                             op.transpose_a, op.transpose_b, static_cast<std::uint32_t>(op.activation)});
    list.add(std::move(dispatch));
    if (parts > 1) list.add_sum(out, op.out, static_cast<bool>(op.residual));
}

void lower_product(const Attention& op, const Target& target, DispatchList& list) {
    if (lower_for_decoding(op, target, list)) return;
    list.add(with_strips({.shader = "attention",
                          .reads = {op.q, op.k, op.v, op.starts, op.past, op.sinks},
                          .writes = {op.out, op.log_sums},
                          .flops = flops_of(op)},
                         op, op.q, target));
}

// Two kernels, so that each owns what it writes and no sum needs an atomic. Both work out the scores again.
void lower_product(const AttentionGradient& op, const Target& target, DispatchList& list) {
    const Tensor expectations = list.scratch(op.log_sums.rows, op.log_sums.columns);
    list.add(with_strips({.shader = "attention_query_gradient",
                          .reads = {op.q, op.k, op.v, op.starts, op.log_sums, op.d_out, op.out},
                          .writes = {op.d_q, expectations},
                          .flops = flops_of(op) * 3 / 5},
                         op, op.q, target));
    list.add(with_strips({.shader = "attention_key_gradient",
                          .reads = {op.q, op.k, op.v, op.starts, op.log_sums, op.d_out, expectations},
                          .writes = {op.d_k, op.d_v},
                          .flops = flops_of(op) * 4 / 5},
                         op, op.k, target));
    if (!op.d_sinks) return;
    const Tensor parts = list.scratch(parts_for_rows(op.q.rows), op.d_sinks.columns);
    list.add({.shader = "sink_gradient",
              .reads = {op.sinks, op.log_sums, expectations},
              .writes = {parts},
              .groups = groups_for_quads(parts.rows, parts.columns)});
    list.add_sum(parts, op.d_sinks, true);
}

}  // namespace parrotlet::gpu::vulkan
