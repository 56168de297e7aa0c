#include "gpu/ops.h"

namespace parrotlet::gpu {

Operands operands_of(Op& op) {
    return std::visit([](auto& kind) { return kind.operands(); }, op);
}

std::string_view name_of(const Op& op) {
    return std::visit([](const auto& kind) { return kind.name; }, op);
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
