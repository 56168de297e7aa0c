#include "gpu/ops.h"

namespace parrotlet::gpu {

Matmul Matmul::member(size_t index) const {
    Matmul one = *this;
    one.batch = 1;
    for (Tensor* stack : {&one.a, &one.b, &one.residual, &one.out, &one.before_activation}) {
        if (*stack) *stack = stack->slice_rows(index * (stack->rows / batch), stack->rows / batch);
    }
    return one;
}

Matmul Matmul::member(size_t expert, size_t first, size_t count) const {
    const auto stacked = [&](const Tensor& all) {
        return all ? all.slice_rows(expert * (all.rows / batch), all.rows / batch) : all;
    };
    const auto divided = [&](const Tensor& all) { return all ? all.slice_rows(first, count) : all; };
    return {.a = divided(a),
            .b = transpose_a ? divided(b) : stacked(b),
            .bias = stacked(bias),
            .residual = transpose_a ? stacked(residual) : divided(residual),
            .out = transpose_a ? stacked(out) : divided(out),
            .transpose_a = transpose_a,
            .transpose_b = transpose_b,
            .scale = scale};
}

Operands operands_of(Op& op) {
    return std::visit([](auto& kind) { return kind.operands(); }, op);
}

std::string name_of(const Op& op) {
    if (const auto* matmul = std::get_if<Matmul>(&op))
        return std::string("matmul ") + (matmul->transpose_a ? "A'" : "A") + (matmul->transpose_b ? "B'" : "B") +
               (matmul->bounds ? " by expert" : "");
    return std::string(std::visit([](const auto& kind) { return kind.name; }, op));
}

double flops_of(const Op& op) {
    if (const auto* matmul = std::get_if<Matmul>(&op)) {
        return 2.0 * static_cast<double>(matmul->out.size() * matmul->depth());
    }
    // A query sees half of the keys on average. The forward pass has two products, and the backward pass five.
    if (const auto* forward = std::get_if<Attention>(&op)) {
        return 2.0 * static_cast<double>(forward->q.size() * (forward->past ? forward->k.rows : forward->length));
    }
    if (const auto* backward = std::get_if<AttentionGradient>(&op)) {
        return 5.0 * static_cast<double>(backward->q.size() * backward->length);
    }
    return 0;
}

}  // namespace parrotlet::gpu
