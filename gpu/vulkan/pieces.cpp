#include "gpu/vulkan/pieces.h"

#include <algorithm>

#include "gpu/memory_plan.h"

namespace parrotlet::gpu::vulkan {
namespace {

/// A binding starts at an aligned offset before its tensor, and ends at a whole quad.
size_t bindable_bytes(const Limits& limits) {
    return limits.binding_bytes - tensor_alignment - 16;
}

enum class Across : std::uint8_t { rows, columns };

/// One of an op's tensors, and how it is divided.
template <class Kind>
struct Cut {
    Tensor Kind::* tensor;
    Across across;
    size_t divisor = 1;  ///< For a tensor that has one element for so many of the others'.
};

/// Two ops, or none if `count`, the size along the cut, leaves nothing to divide.
template <class Kind>
std::vector<Op> halve(const Kind& op, size_t count, std::initializer_list<Cut<Kind>> cuts, size_t unit = 8) {
    // A multiple of eight keeps the second half aligned for vector loads.
    const size_t middle = count > unit ? round_up(count / 2, unit) : count / 2;
    if (middle == 0) return {};
    Kind first = op;
    Kind second = op;
    for (const auto& [member, across, divisor] : cuts) {
        const Tensor& whole = op.*member;
        if (!whole) continue;
        const size_t at = middle / divisor;
        first.*member = across == Across::rows ? whole.slice_rows(0, at) : whole.slice_columns(0, at);
        second.*member = across == Across::rows ? whole.slice_rows(at, whole.rows - at)
                                                : whole.slice_columns(at, whole.columns - at);
    }
    return {first, second};
}

/// Each call gives smaller ops that do the same, or none if the op fits or cannot be cut.
class Cutter {
public:
    explicit Cutter(const Limits& limits) : most_bytes_(bindable_bytes(limits)) {}

    template <class Kind>
    std::vector<Op> operator()(const Kind& /*op*/) const {
        return {};
    }

    std::vector<Op> operator()(const Matmul& op) const {
        using enum Across;
        const bool result_is_large = is_large(op.out, op.residual, op.before_activation);
        if (op.bounds || (!result_is_large && !is_large(op.a, op.b))) return {};
        if (op.batch > 1) {
            std::vector<Op> members;
            for (size_t index = 0; index < op.batch; ++index) members.emplace_back(op.member(index));
            return members;
        }
        if (result_is_large || (!op.transpose_a && is_large(op.a))) {
            return halve(op, op.out.rows,
                         {{&Matmul::a, op.transpose_a ? columns : rows},
                          {&Matmul::residual, rows},
                          {&Matmul::out, rows},
                          {&Matmul::before_activation, rows}});
        }
        if (op.transpose_b && is_large(op.b)) {
            return halve(op, op.out.columns,
                         {{&Matmul::b, rows},
                          {&Matmul::bias, columns},
                          {&Matmul::residual, columns},
                          {&Matmul::out, columns},
                          {&Matmul::before_activation, columns}},
                         panel_rows);
        }
        if (op.activation != Activation::none) return {};
        std::vector<Op> halves = halve(
            op, op.depth(),
            {{&Matmul::a, op.transpose_a ? rows : columns}, {&Matmul::b, op.transpose_b ? columns : rows}}, panel_rows);
        if (!halves.empty()) {
            std::get<Matmul>(halves[1]).bias = {};
            std::get<Matmul>(halves[1]).residual = op.out;
        }
        return halves;
    }

    std::vector<Op> operator()(const EmbedGradient& op) const {
        constexpr size_t most_rows = 32768;  // As many as the shader has marks for.
        if (op.d_out.rows <= most_rows) return {};
        return halve(op, op.d_out.rows,
                     {{&EmbedGradient::indices, Across::rows}, {&EmbedGradient::d_out, Across::rows}});
    }

    std::vector<Op> operator()(const SumSquares& op) const {
        if (op.x.rows > 1) return elementwise(op, &SumSquares::x, &SumSquares::sums);
        if (!is_large(op.x) || op.sums.columns == 1) return {};
        return halve(op, op.x.columns,
                     {{&SumSquares::x, Across::columns}, {&SumSquares::sums, Across::columns, SumSquares::block}},
                     SumSquares::block);
    }

    std::vector<Op> operator()(const Rescale& op) const {
        return op.x.rows > 1 ? elementwise(op, &Rescale::x, &Rescale::out, &Rescale::sums)
                             : elementwise(op, &Rescale::x, &Rescale::out);
    }

    std::vector<Op> operator()(const Copy& op) const {
        return op.first_row ? std::vector<Op>{} : elementwise(op, &Copy::x, &Copy::out);
    }

    std::vector<Op> operator()(const AdamW& op) const {
        return elementwise(op, &AdamW::weights, &AdamW::gradients, &AdamW::first_moments, &AdamW::second_moments,
                           &AdamW::rounded_weights);
    }

    std::vector<Op> operator()(const Momentum& op) const {
        return elementwise(op, &Momentum::gradients, &Momentum::moments, &Momentum::out);
    }

    std::vector<Op> operator()(const Descend& op) const {
        return elementwise(op, &Descend::weights, &Descend::direction, &Descend::rounded_weights);
    }

private:
    [[nodiscard]] bool is_large(const auto&... tensors) const {
        return (... || (tensors && tensors.extent() > most_bytes_));
    }

    /// For tensors that all have the rows of the first, and where that is one, its columns.
    template <class Kind>
    [[nodiscard]] std::vector<Op> elementwise(const Kind& op, Tensor Kind::* first, auto... others) const {
        if (!is_large(op.*first, (op.*others)...)) return {};
        const Tensor& shape = op.*first;
        const Across across = shape.rows > 1 ? Across::rows : Across::columns;
        return halve(op, shape.rows > 1 ? shape.rows : shape.columns, {{first, across}, {others, across}...});
    }

    size_t most_bytes_;
};

}  // namespace

std::vector<Op> pieces_of(const Op& op, const Limits& limits) {
    std::vector<Op> pieces;
    std::vector<Op> waiting{op};  // The next is at the back.
    while (!waiting.empty()) {
        const Op next = std::move(waiting.back());
        waiting.pop_back();
        const std::vector<Op> smaller = std::visit(Cutter(limits), next);
        if (smaller.empty()) pieces.push_back(next);
        waiting.insert(waiting.end(), smaller.rbegin(), smaller.rend());
    }
    return pieces;
}

size_t bindable_rows(const Tensor& tensor, const Limits& limits) {
    const size_t unit = is_quantised(tensor.type) ? panel_rows : 1;
    return std::max<size_t>(bindable_bytes(limits) / bytes_for(tensor.type, unit * tensor.stride), 1) * unit;
}

}  // namespace parrotlet::gpu::vulkan
