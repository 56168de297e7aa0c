// The kernels that only generation needs: layers for a few tokens or on integers, and one token's attention to a cache.
#include <algorithm>

#include "gpu/vulkan/lowering.h"

namespace parrotlet::gpu::vulkan {
namespace {

/// A kernel of shaders/layer.glsl. `tiling` is its first option.
Dispatch layer(std::string_view shader, const Matmul& op, size_t groups, size_t tiling) {
    return {.shader = shader,
            .reads = {op.a, op.b, op.bias, op.residual, op.bounds, {}},
            .writes = {op.out},
            .groups = groups,
            .options = {tiling, static_cast<std::uint32_t>(op.activation)},
            .flops = flops_of(op)};
}

Dispatch matrix_vector(const Matmul& op) {
    const size_t team = std::clamp<size_t>(std::bit_floor(op.depth() / 16), 1, 32);
    return layer("matrix_vector", op, groups_for_quads(op.out.rows * team, op.out.columns), team);
}

Dispatch quantised_vector(const Matmul& op, const Target& target) {
    // A team of eight reads whole lines. Smaller ones make more groups, and more teams to share the depth.
    const auto groups_with = [&](size_t team) { return op.out.rows * divide_up(op.out.columns, 4 * team); };
    const size_t depth = op.depth() / group_size;
    size_t team = panel_rows / 4;
    while (team > 2 && groups_with(team) < groups_to_fill(target) && usual_threads / team < depth) team /= 2;
    Dispatch dispatch = layer("quantised_vector", op, groups_with(team), team);
    dispatch.threads = std::min(usual_threads, team * std::max<size_t>(std::bit_floor(depth), 4));
    return dispatch;
}

void multiply_integers(const Matmul& op, const Target& target, DispatchList& list) {
    const size_t groups = op.a.size() / group_size;
    const Tensor steps = list.scratch(groups, group_size / 4);
    const Tensor scales = list.scratch(groups, 2);
    list.add(
        {.shader = "quantise", .reads = {op.a}, .writes = {steps, scales}, .groups = divide_up(groups, usual_threads)});

    const auto tiles_with = [&](size_t own_rows) {
        return tiles_down(op, 8 * own_rows) * divide_up(op.out.columns, 64);
    };
    const size_t own_rows = op.out.rows > 32 * op.batch && tiles_with(8) >= groups_to_fill(target) ? 8 : 4;
    Dispatch dispatch = layer("quantised_matmul", op, tiles_with(own_rows), own_rows);
    dispatch.reads.front() = steps;
    dispatch.reads.back() = scales;
    list.add(std::move(dispatch));
}

}  // namespace

bool lower_for_decoding(const Matmul& op, const Target& target, DispatchList& list) {
    if (!op.is_plain_layer()) return false;
    constexpr size_t few_rows = 4;
    if (op.out.rows <= std::max(few_rows, op.batch)) {
        list.add(is_quantised(op.b.type) ? quantised_vector(op, target) : matrix_vector(op));
        return true;
    }
    if (!is_quantised(op.b.type) || !target.kernels.integer_dot) return false;
    multiply_integers(op, target, list);
    return true;
}

bool lower_for_decoding(const Attention& op, const Target& target, DispatchList& list) {
    const size_t team = std::bit_ceil(divide_up(op.head_size, 4));
    if (!op.past || op.q.rows != 1 || team > usual_threads) return false;
    const size_t heads = op.log_sums.columns;
    // A short cache is not worth the dispatch that merges its parts.
    const size_t chunks = divide_up(op.k.rows, usual_threads);
    const size_t parts = chunks <= 2 ? 1 : std::min(chunks, divide_up(2 * groups_to_fill(target), heads));
    const Tensor out = parts == 1 ? op.out : list.scratch(parts, op.out.columns);
    const Tensor log_sums = parts == 1 ? op.log_sums : list.scratch(parts, heads);
    list.add({.shader = "cache_attention",
              .reads = {op.q, op.k, op.v, op.starts, op.past, op.sinks},
              .writes = {out, log_sums},
              .groups = heads * parts,
              .options = {team},
              .arguments = {op.head_size, op.window},
              .column_step = op.head_size,
              .flops = flops_of(op)});
    if (parts > 1) {
        list.add({.shader = "merge_attention",
                  .reads = {out, log_sums},
                  .writes = {op.out, op.log_sums},
                  .groups = divide_up(op.out.columns, usual_threads)});
    }
    return true;
}

}  // namespace parrotlet::gpu::vulkan
