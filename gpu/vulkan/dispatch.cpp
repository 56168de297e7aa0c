#include "gpu/vulkan/dispatch.h"

#include <algorithm>

namespace parrotlet::gpu::vulkan {
namespace {

constexpr size_t group_size = 64;

size_t groups_for_quads(size_t rows, size_t columns) {
    return divide_up(rows * divide_up(columns, 4), group_size);
}
size_t groups_for_quads(const Tensor& tensor) {
    return groups_for_quads(tensor.rows, tensor.columns);
}

/// A kernel in which a team of threads shares each of `items` stretches of `width` elements.
Dispatch with_teams(Dispatch dispatch, size_t items, size_t width) {
    constexpr size_t elements_a_thread = 16;
    const size_t team = std::min(std::bit_ceil(divide_up(width, elements_a_thread)), group_size);
    dispatch.options[0] = static_cast<std::uint32_t>(team);
    dispatch.groups = divide_up(items * team, group_size);
    return dispatch;
}

/// A kernel of attention.glsl, with a group for each 32 rows of each head of `strips`.
template <class AttentionOp>
Dispatch with_strips(Dispatch dispatch, const AttentionOp& op, const Tensor& strips) {
    constexpr size_t tile = 32;
    dispatch.groups = strips.rows / op.length * divide_up(op.length, tile) * (strips.columns / op.head_size);
    dispatch.options[0] = static_cast<std::uint32_t>(divide_up(op.head_size, tile));
    dispatch.arguments = {op.head_size, op.length};
    dispatch.column_step = op.head_size;
    return dispatch;
}

class Lowering {
public:
    explicit Lowering(Program& program) : program_(program) {}

    std::vector<Dispatch> finish() {
        for (const Op& op : program_.ops()) {
            const size_t first = dispatches_.size();
            std::visit([this](const auto& kind) { lower(kind); }, op);
            dispatches_[first].cost += flops_of(op);
        }
        return std::move(dispatches_);
    }

private:
    void add(Dispatch dispatch) {
        // A GPU multiplies about this many numbers in the time that it moves one.
        constexpr double cost_of_an_element = 50;
        dispatch.cost = cost_of_an_element * static_cast<double>(dispatch.groups * group_size * 4);
        dispatches_.push_back(std::move(dispatch));
    }

    /// A kernel in which each thread makes four elements of the first output.
    void add_elementwise(Dispatch dispatch) {
        dispatch.groups = groups_for_quads(dispatch.writes.front());
        add(std::move(dispatch));
    }

    void lower(const Copy& op) {
        add({.shader = "copy", .reads = {op.x, op.first_row}, .writes = {op.out}, .groups = groups_for_quads(op.x)});
    }

    void lower(const Embed& op) {
        add_elementwise({.shader = "embed", .reads = {op.indices, op.table, op.residual}, .writes = {op.out}});
    }

    void lower(const EmbedGradient& op) {
        add({.shader = "embed_gradient",
             .reads = {op.indices, op.d_out},
             .writes = {op.d_table},
             .groups = op.d_out.rows * groups_for_quads(1, op.d_out.columns)});
    }

    void lower(const Matmul& op) {
        constexpr size_t tile = 64;
        constexpr size_t slab = 16;
        const size_t tiles = divide_up(op.out.rows, tile) * divide_up(op.out.columns, tile);

        // A weight's gradient has few tiles and a great depth. Splitting the depth gives every core some work.
        constexpr size_t groups_to_fill_a_gpu = 256;
        constexpr size_t shallowest_part = 256;
        const bool can_split = !op.bias && op.activation == Activation::none;
        const size_t wanted = can_split ? std::min(groups_to_fill_a_gpu / tiles, op.depth() / shallowest_part) : 1;
        const size_t part_depth = round_up(divide_up(op.depth(), std::max<size_t>(wanted, 1)), slab);
        const size_t parts = divide_up(op.depth(), part_depth);

        const Tensor out = parts == 1 ? op.out : program_.temporary(parts * op.out.rows, op.out.columns, DataType::f32);
        add({.shader = "matmul",
             .reads = {op.a, op.b, op.bias, parts == 1 ? op.residual : Tensor{}},
             .writes = {out, op.before_activation},
             .groups = tiles * parts,
             .options = {op.transpose_a, op.transpose_b, op.activation == Activation::gelu},
             .arguments = {op.scale, part_depth}});
        if (parts > 1) add_elementwise({.shader = "sum_parts", .reads = {out, op.residual}, .writes = {op.out}});
    }

    void lower(const GeluGradient& op) {
        add_elementwise({.shader = "gelu_gradient", .reads = {op.x, op.d_out}, .writes = {op.d_x}});
    }

    /// `terms` are the inputs of column_sums.comp.
    void add_column_sums(std::vector<Tensor> terms, const Tensor& sums) {
        constexpr size_t most_parts = 256;
        const size_t items = terms.front().size() / sums.columns;
        const Tensor parts =
            program_.temporary(std::min(divide_up(items, 16), most_parts), sums.columns, DataType::f32);
        add_elementwise(
            {.shader = "column_sums", .reads = std::move(terms), .writes = {parts}, .column_step = sums.columns});
        add_elementwise({.shader = "sum_parts", .reads = {parts, sums}, .writes = {sums}});
    }

    void lower(const BiasGradient& op) { add_column_sums({op.d_out, {}, {}}, op.d_bias); }

    void lower(const SwiGlu& op) {
        add_elementwise({.shader = "swiglu", .reads = {op.gate, op.up}, .writes = {op.out}});
    }

    void lower(const SwiGluGradient& op) {
        add_elementwise(
            {.shader = "swiglu_gradient", .reads = {op.gate, op.up, op.d_out}, .writes = {op.d_gate, op.d_up}});
    }

    void lower(const Norm& op) {
        add(with_teams({.shader = "norm",
                        .reads = {op.x, op.weight, op.bias},
                        .writes = {op.out, op.statistics},
                        .options = {0, op.kind == NormKind::layer},
                        .arguments = {op.epsilon},
                        .column_step = op.weight.columns},
                       op.statistics.rows, op.weight.columns));
    }

    void lower(const NormGradient& op) {
        add(with_teams({.shader = "norm_gradient",
                        .reads = {op.x, op.weight, op.statistics, op.d_out, op.residual},
                        .writes = {op.d_x},
                        .options = {0, op.kind == NormKind::layer},
                        .column_step = op.weight.columns},
                       op.statistics.rows, op.weight.columns));
        if (op.d_weight) add_column_sums({op.d_out, op.x, op.statistics}, op.d_weight);
    }

    void lower(const Rope& op) {
        const size_t pairs = op.angles.columns / 2;
        add({.shader = "rope",
             .reads = {op.x, op.angles},
             .writes = {op.out},
             .groups = groups_for_quads(op.x.size() / op.angles.columns, pairs),
             .arguments = {op.inverse ? -1.0F : 1.0F},
             .column_step = pairs});
    }

    void lower(const Attention& op) {
        add(with_strips({.shader = "attention", .reads = {op.q, op.k, op.v, op.past}, .writes = {op.out, op.log_sums}},
                        op, op.q));
    }

    void lower(const AttentionGradient& op) {
        const Tensor expectations = program_.temporary(op.log_sums.rows, op.log_sums.columns, DataType::f32);
        add(with_strips({.shader = "attention_query_gradient",
                         .reads = {op.q, op.k, op.v, op.log_sums, op.d_out, op.out},
                         .writes = {op.d_q, expectations}},
                        op, op.q));
        add(with_strips({.shader = "attention_key_gradient",
                         .reads = {op.q, op.k, op.v, op.log_sums, op.d_out, expectations},
                         .writes = {op.d_k, op.d_v}},
                        op, op.k));
    }

    void lower(const Dropout& op) {
        add_elementwise({.shader = "dropout",
                         .reads = {op.x, op.seed, op.residual},
                         .writes = {op.out},
                         .arguments = {op.rate, op.threshold(), op.site}});
    }

    void lower(const CrossEntropy& op) {
        add(with_teams({.shader = "cross_entropy",
                        .reads = {op.targets, op.weight, op.state},
                        .writes = {op.logits, op.losses},
                        .arguments = {op.smoothing}},
                       op.logits.rows, op.logits.columns));
    }

    void lower(const MergeRows& op) {
        add({.shader = "merge_rows", .writes = {op.x}, .groups = groups_for_quads(1, op.x.columns)});
    }

    void lower(const SumSquares& op) {
        add(with_teams(
            {.shader = "sum_squares", .reads = {op.x}, .writes = {op.sums}, .arguments = {SumSquares::block}},
            op.sums.columns, SumSquares::block));
    }

    void lower(const JudgeStep& op) {
        add({.shader = "judge_step",
             .reads = {op.sums},
             .writes = {op.state},
             .groups = 1,
             .options = {group_size},
             .arguments = {op.largest_norm, op.growth_interval, JudgeStep::largest_loss_scale}});
    }

    void lower(const AdamW& op) {
        add_elementwise({.shader = "adamw",
                         .reads = {op.state, op.learning_rate},
                         .writes = {op.weights, op.gradients, op.first_moments, op.second_moments, op.rounded_weights},
                         .arguments = {op.beta1, op.beta2, op.epsilon, op.weight_decay}});
    }

    void lower(const Momentum& op) {
        add_elementwise({.shader = "momentum",
                         .reads = {op.state},
                         .writes = {op.gradients, op.moments, op.out},
                         .arguments = {op.beta}});
    }

    void lower(const ScaleToUnit& op) {
        add_elementwise({.shader = "scale_to_unit",
                         .reads = {op.sums},
                         .writes = {op.x},
                         .options = {group_size},
                         .arguments = {ScaleToUnit::epsilon}});
    }

    void lower(const Descend& op) {
        add_elementwise({.shader = "descend",
                         .reads = {op.state, op.learning_rate, op.direction},
                         .writes = {op.weights, op.rounded_weights},
                         .arguments = {op.scale, op.weight_decay}});
    }

    Program& program_;
    std::vector<Dispatch> dispatches_;
};

}  // namespace

Operands Dispatch::operands() {
    Operands all;
    for (Tensor& tensor : reads) all.push_back(&tensor);
    for (Tensor& tensor : writes) all.push_back(&tensor);
    return all;
}

std::vector<Dispatch> dispatches_for(Program& program) {
    return Lowering(program).finish();
}

}  // namespace parrotlet::gpu::vulkan
