#include "gpu/vulkan/lowering.h"

#include <algorithm>

#include "gpu/vulkan/pieces.h"

namespace parrotlet::gpu::vulkan {
namespace {

/// How a kernel of shaders/team.glsl shares out items of some width.
struct Teams {
    Teams(size_t width, size_t quads_a_thread, size_t largest = usual_threads)
        : size(std::min(std::bit_ceil(divide_up(width, 4 * quads_a_thread)), largest)),
          quads(divide_up(width, 4 * size)) {}

    [[nodiscard]] size_t groups_for(size_t items) const { return divide_up(items * size, usual_threads); }
    /// For a kernel whose groups each leave a row of parts: enough to fill a GPU, and few enough to sum quickly.
    [[nodiscard]] size_t groups_with_parts(size_t items) const { return std::min<size_t>(groups_for(items), 512); }

    size_t size;
    size_t quads;  ///< For each thread.
};

double bytes_of(std::initializer_list<Tensor> tensors) {
    double bytes = 0;
    for (const Tensor& tensor : tensors) bytes += static_cast<double>(tensor.bytes());
    return bytes;
}

class Lowering {
public:
    Lowering(Program& program, const Target& target) : target_(target), list_(program) {}

    void add(const Op& op) {
        std::visit(
            [this](const auto& kind) {
                if constexpr (requires { lower_product(kind, target_, list_); }) {
                    lower_product(kind, target_, list_);
                } else {
                    lower(kind);
                }
            },
            op);
    }

    std::vector<Dispatch> finish() { return list_.finish(); }

private:
    /// A kernel in which each thread makes four elements of the first output.
    void add_elementwise(Dispatch dispatch) {
        dispatch.groups = groups_for_quads(dispatch.writes.front().rows, dispatch.writes.front().columns);
        list_.add(std::move(dispatch));
    }

    /// Where `groups` groups each leave their part of a weight's gradient, if it has one.
    Tensor parts_for(const Tensor& gradient, size_t groups) {
        return gradient ? list_.scratch(groups * gradient.rows, gradient.columns) : Tensor{};
    }
    void add_parts(const Tensor& parts, const Tensor& gradient) {
        if (gradient) list_.add_sum(parts, gradient, true);
    }

    void lower(const Copy& op) {
        list_.add({.shader = "copy",
                   .reads = {op.x, op.first_row},
                   .writes = {op.out},
                   .groups = groups_for_quads(op.x.rows, op.x.columns),
                   .bytes = 2 * bytes_of({op.x})});
    }

    void lower(const Embed& op) {
        const size_t most_rows = bindable_rows(op.table, target_.limits);
        for (size_t first = 0; first < op.table.rows; first += most_rows) {
            const Tensor piece = op.table.slice_rows(first, std::min(most_rows, op.table.rows - first));
            add_elementwise({.shader = "embed",
                             .reads = {op.indices, piece, first == 0 ? op.residual : op.out},
                             .writes = {op.out},
                             .arguments = {first},
                             .bytes = bytes_of({op.out, op.out, op.residual})});
        }
    }

    void lower(const EmbedGradient& op) {
        // Small teams, so that many can share the rows of a common token.
        const Teams teams(std::min<size_t>(op.d_out.columns, 512), 1, 16);
        const size_t stretches = divide_up(op.d_out.columns, 4 * teams.size * teams.quads);
        const size_t most_rows = bindable_rows(op.d_table, target_.limits);
        for (size_t first = 0; first < op.d_table.rows; first += most_rows) {
            const Tensor piece = op.d_table.slice_rows(first, std::min(most_rows, op.d_table.rows - first));
            list_.add({.shader = "embed_gradient",
                       .reads = {op.indices, op.d_out},
                       .writes = {piece},
                       .groups = std::min(piece.rows, op.d_out.rows) * stretches,
                       .options = {teams.size, teams.quads, piece.rows <= op.d_out.rows},
                       .arguments = {first},
                       .bytes = 3 * bytes_of({op.d_out})});
        }
    }

    void lower(const GeluGradient& op) {
        add_elementwise({.shader = "gelu_gradient", .reads = {op.x, op.d_out}, .writes = {op.d_x}});
    }

    void lower(const BiasGradient& op) {
        const Tensor parts = parts_for(op.d_bias, parts_for_rows(op.d_out.rows / op.d_bias.rows));
        add_elementwise({.shader = "column_sums", .reads = {op.d_out, op.bounds}, .writes = {parts}});
        add_parts(parts, op.d_bias);
    }

    void lower(const SwiGlu& op) {
        add_elementwise({.shader = "swiglu", .reads = {op.gate, op.up}, .writes = {op.out}});
    }

    void lower(const SwiGluGradient& op) {
        add_elementwise(
            {.shader = "swiglu_gradient", .reads = {op.gate, op.up, op.d_out}, .writes = {op.d_gate, op.d_up}});
    }

    void lower(const Route& op) {
        static_assert(most_experts <= usual_threads);
        const Routing& routing = op.routing;
        const Tensor counts = list_.scratch(divide_up(op.out.rows, usual_threads), op.logits.columns);
        list_.add({.shader = "route",
                   .reads = {op.logits},
                   .writes = {op.out, routing.choices, counts},
                   .groups = counts.rows});
        list_.add({.shader = "group",
                   .reads = {routing.choices, counts},
                   .writes = {routing.places, routing.bounds},
                   .groups = counts.rows,
                   .arguments = {op.out.columns}});
    }

    void lower(const RouteGradient& op) {
        const Balance& balance = op.balance;
        const size_t length = balance.targets ? balance.length : usual_threads;
        const size_t groups = divide_up(op.out.rows, length);
        const Tensor parts = parts_for(balance.loads, groups);
        list_.add({.shader = "route_gradient",
                   .reads = {op.logits, op.choices, op.out, op.d_out, balance.targets, balance.weight, balance.state},
                   .writes = {op.d_logits, parts},
                   .groups = groups,
                   .arguments = {length, balance.strength}});
        add_parts(parts, balance.loads);
    }

    void lower(const Spread& op) {
        const Teams teams(op.x.columns, 4);
        list_.add({.shader = "spread",
                   .reads = {op.x, op.places, op.shares, op.rows},
                   .writes = {op.out, op.dots},
                   .groups = teams.groups_for(op.out.rows),
                   .options = {teams.size}});
    }

    void lower(const Combine& op) {
        add_elementwise({.shader = "combine",
                         .reads = {op.rows, op.places, op.shares, op.residual},
                         .writes = {op.out},
                         .options = {op.rows.rows / op.out.rows}});
    }

    void lower(const ClampedSwiGlu& op) {
        add_elementwise({.shader = "clamped_swiglu",
                         .reads = {op.gate, op.up, op.gate_bias, op.up_bias, op.bounds},
                         .writes = {op.out},
                         .options = {ClampedSwiGlu::alpha, ClampedSwiGlu::limit}});
    }

    void lower(const ClampedSwiGluGradient& op) {
        const size_t experts = op.bounds.rows - 1;
        const size_t parts = parts_for_rows(op.gate.rows / experts);
        const Tensor gate_parts = parts_for(op.d_gate_bias, parts);
        const Tensor up_parts = parts_for(op.d_up_bias, parts);
        list_.add({.shader = "clamped_swiglu_gradient",
                   .reads = {op.gate, op.up, op.gate_bias, op.up_bias, op.bounds, op.d_out},
                   .writes = {op.d_gate, op.d_up, gate_parts, up_parts},
                   .groups = groups_for_quads(parts * experts, op.gate.columns),
                   .options = {ClampedSwiGlu::alpha, ClampedSwiGlu::limit},
                   .arguments = {parts}});
        add_parts(gate_parts, op.d_gate_bias);
        add_parts(up_parts, op.d_up_bias);
    }

    void lower(const Norm& op) {
        const Teams teams(op.x.columns, 4);
        list_.add({.shader = "norm",
                   .reads = {op.x, op.weight, op.bias},
                   .writes = {op.out, op.statistics},
                   .groups = teams.groups_for(op.x.rows),
                   .options = {teams.size, teams.quads, op.kind == NormKind::layer},
                   .arguments = {op.epsilon}});
    }

    void lower(const NormGradient& op) {
        const Teams teams(op.x.columns, 3);
        const size_t groups = teams.groups_with_parts(op.x.rows);
        const Tensor weight_parts = parts_for(op.d_weight, groups);
        const Tensor bias_parts = parts_for(op.d_bias, groups);
        list_.add({.shader = "norm_gradient",
                   .reads = {op.x, op.weight, op.statistics, op.d_out, op.residual},
                   .writes = {op.d_x, op.rounded_d_x, weight_parts, bias_parts},
                   .groups = groups,
                   .options = {teams.size, teams.quads, op.kind == NormKind::layer},
                   .arguments = {groups}});
        add_parts(weight_parts, op.d_weight);
        add_parts(bias_parts, op.d_bias);
    }

    void lower(const Rope& op) {
        const size_t pairs = op.angles.columns / 2;
        const Teams teams(pairs, 1);
        list_.add({.shader = "rope",
                   .reads = {op.x, op.angles, op.norm.query_gain, op.norm.key_gain},
                   .writes = {op.out},
                   .groups = teams.groups_for(op.x.size() / op.angles.columns),
                   .options = {teams.size},
                   .arguments = {op.norm.epsilon, op.norm.query_heads, 0U},
                   .column_step = pairs});
    }

    void lower(const RopeGradient& op) {
        const size_t pairs = op.angles.columns / 2;
        const size_t heads = op.d_out.size() / op.angles.columns;
        const Teams teams(pairs, 1);
        const size_t groups = op.x ? teams.groups_with_parts(heads) : teams.groups_for(heads);
        const Tensor query_parts = parts_for(op.d_query_gain, groups);
        const Tensor key_parts = parts_for(op.d_key_gain, groups);
        list_.add({.shader = "rope_gradient",
                   .reads = {op.d_out, op.angles, op.norm.query_gain, op.norm.key_gain, op.x},
                   .writes = {op.d_x, query_parts, key_parts},
                   .groups = groups,
                   .options = {teams.size},
                   .arguments = {op.norm.epsilon, op.norm.query_heads, groups},
                   .column_step = pairs});
        add_parts(query_parts, op.d_query_gain);
        add_parts(key_parts, op.d_key_gain);
    }

    void lower(const Dropout& op) {
        add_elementwise({.shader = "dropout",
                         .reads = {op.x, op.seed, op.residual},
                         .writes = {op.out},
                         .arguments = {op.rate, op.threshold(), op.site}});
    }

    void lower(const CrossEntropy& op) {
        const Teams teams(op.logits.columns, 4);
        list_.add({.shader = "cross_entropy",
                   .reads = {op.targets, op.weight, op.state, op.logits},
                   .writes = {op.losses, op.d_logits},
                   .groups = teams.groups_for(op.logits.rows),
                   .options = {teams.size},
                   .arguments = {op.smoothing}});
    }

    void lower(const MergeRows& op) {
        list_.add({.shader = "merge_rows", .writes = {op.x}, .groups = groups_for_quads(1, op.x.columns)});
    }

    void lower(const SumSquares& op) {
        list_.add({.shader = "sum_squares",
                   .reads = {op.x},
                   .writes = {op.sums},
                   .groups = op.sums.size(),
                   .arguments = {SumSquares::block}});
    }

    void lower(const JudgeStep& op) {
        list_.add({.shader = "judge_step",
                   .reads = {op.sums},
                   .writes = {op.state},
                   .groups = 1,
                   .arguments = {op.largest_norm, op.growth_interval, JudgeStep::largest_loss_scale}});
    }

    void lower(const AdamW& op) {
        add_elementwise({.shader = "adamw",
                         .reads = {op.state, op.learning_rate},
                         .writes = {op.weights, op.gradients, op.first_moments, op.second_moments, op.rounded_weights},
                         .arguments = {op.beta1, op.beta2, op.epsilon, op.weight_decay},
                         .bytes = 8 * bytes_of({op.weights}) + bytes_of({op.rounded_weights})});
    }

    void lower(const Momentum& op) {
        add_elementwise({.shader = "momentum",
                         .reads = {op.state},
                         .writes = {op.gradients, op.moments, op.out},
                         .arguments = {op.beta},
                         .bytes = 5 * bytes_of({op.out})});
    }

    void lower(const Rescale& op) {
        constexpr size_t block = 4096;
        list_.add({.shader = "rescale",
                   .reads = {op.sums, op.x},
                   .writes = {op.out},
                   .groups = op.x.rows * divide_up(op.x.columns, block),
                   .arguments = {op.size, Rescale::epsilon, block}});
    }

    void lower(const Descend& op) {
        add_elementwise({.shader = "descend",
                         .reads = {op.state, op.learning_rate, op.direction},
                         .writes = {op.weights, op.rounded_weights},
                         .arguments = {op.scale, op.weight_decay},
                         .bytes = bytes_of({op.direction, op.weights, op.weights, op.rounded_weights})});
    }

    const Target& target_;
    DispatchList list_;
};

}  // namespace

std::vector<Dispatch> dispatches_for(Program& program, const Target& target) {
    Lowering lowering(program, target);
    for (const Op& op : program.ops()) {
        for (const Op& piece : pieces_of(op, target.limits)) lowering.add(piece);
    }
    return lowering.finish();
}

}  // namespace parrotlet::gpu::vulkan
