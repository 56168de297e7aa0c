#include "gpu/gradients.h"

#include <algorithm>

namespace parrotlet::gpu {

void Gradients::train(const Tensor& weight, const Tensor& gradient) {
    of_weights_[{weight.buffer.get(), weight.offset}] = {.weight = weight, .gradient = gradient};
}

void Gradients::walk_back(size_t first, size_t end) {
    mark_dependents(end);
    for (size_t index = end; index-- > first;) {
        std::visit(
            [this](auto& op) {
                if constexpr (requires { this->apply_rule(op); }) {
                    if constexpr (requires { op.out; }) {
                        if (!needs_gradient(op.out)) return;
                    }
                    apply_rule(op);
                } else {
                    expect(false, "every op on the way to the loss has a gradient rule");
                }
            },
            program_.ops()[index]);
    }
    for (Op& op : std::exchange(emitted_, {})) program_.record(std::move(op));
}

void Gradients::apply_rule(const Embed& op) {
    const Tensor d_out = gradient_of(op.out);
    pass_through(op.residual, d_out);
    if (needs_gradient(op.table)) {
        emit(EmbedGradient{.indices = op.indices, .d_out = d_out, .d_table = gradient_of(op.table)});
    }
}

void Gradients::apply_rule(Matmul& op) {
    Tensor d_product = gradient_of(op.out);
    expect(op.activation != Activation::squared_relu, "only models that are not trained have squared ReLU");
    if (op.activation == Activation::gelu) {
        op.before_activation = program_.activation(op.out.rows, op.out.columns);
        const Tensor d_x = program_.activation(op.out.rows, op.out.columns);
        emit(GeluGradient{.x = op.before_activation, .d_out = d_product, .d_x = d_x});
        d_product = d_x;
    }
    pass_through(op.residual, d_product);
    d_product = rounded(d_product);
    if (needs_gradient(op.bias))
        emit(BiasGradient{.d_out = d_product, .d_bias = gradient_of(op.bias), .bounds = op.bounds});

    // For C = A·B, dA = dC·Bᵀ and dB = Aᵀ·dC. An operand that is stored transposed gets the transpose of that.
    const auto add_product = [&](const Tensor& operand, bool stored_transposed, Matmul product) {
        if (!needs_gradient(operand)) return;
        if (stored_transposed) {
            product = {.a = product.b,
                       .b = product.a,
                       .transpose_a = !product.transpose_b,
                       .transpose_b = !product.transpose_a};
        }
        const Destination destination = destination_for(operand);
        product.out = destination.out;
        product.residual = destination.earlier;
        product.scale = op.scale;
        product.batch = op.batch;
        product.bounds = op.bounds;
        emit(product);
    };
    add_product(op.b, op.transpose_b, {.a = op.a, .b = d_product, .transpose_a = !op.transpose_a});
    add_product(op.a, op.transpose_a, {.a = d_product, .b = op.b, .transpose_b = !op.transpose_b});
}

void Gradients::apply_rule(const SwiGlu& op) {
    emit(SwiGluGradient{.gate = op.gate,
                        .up = op.up,
                        .d_out = gradient_of(op.out),
                        .d_gate = only_destination_for(op.gate),
                        .d_up = only_destination_for(op.up)});
}

void Gradients::apply_rule(const Route& op) {
    emit(RouteGradient{.logits = op.logits,
                       .choices = op.routing.choices,
                       .out = op.out,
                       .d_out = gradient_of(op.out),
                       .d_logits = only_destination_for(op.logits),
                       .balance = op.balance});
}

void Gradients::apply_rule(const Spread& op) {
    expect(!op.shares && !op.rows, "only a plain spread has a gradient");
    const Destination d_x = destination_for(op.x);
    emit(Combine{.rows = gradient_of(op.out), .places = op.places, .residual = d_x.earlier, .out = d_x.out});
}

void Gradients::apply_rule(const Combine& op) {
    const Tensor d_out = gradient_of(op.out);
    pass_through(op.residual, d_out);
    emit(Spread{.x = d_out,
                .places = op.places,
                .shares = op.shares,
                .rows = op.rows,
                .out = only_destination_for(op.rows),
                .dots = only_destination_for(op.shares)});
}

void Gradients::apply_rule(const ClampedSwiGlu& op) {
    emit(ClampedSwiGluGradient{.gate = op.gate,
                               .up = op.up,
                               .gate_bias = op.gate_bias,
                               .up_bias = op.up_bias,
                               .bounds = op.bounds,
                               .d_out = gradient_of(op.out),
                               .d_gate = only_destination_for(op.gate),
                               .d_up = only_destination_for(op.up),
                               .d_gate_bias = gradient_if_trained(op.gate_bias),
                               .d_up_bias = gradient_if_trained(op.up_bias)});
}

void Gradients::apply_rule(const Norm& op) {
    const Tensor d_out = gradient_of(op.out);
    const Destination d_x = destination_for(op.x);
    emit(NormGradient{.x = op.x,
                      .weight = op.weight,
                      .statistics = op.statistics,
                      .d_out = d_out,
                      .residual = d_x.earlier,
                      .d_x = d_x.out,
                      .d_weight = gradient_if_trained(op.weight),
                      .d_bias = gradient_if_trained(op.bias),
                      .kind = op.kind});
}

void Gradients::apply_rule(const Rope& op) {
    emit(RopeGradient{.x = op.norm.query_gain ? op.x : Tensor{},
                      .angles = op.angles,
                      .norm = op.norm,
                      .d_out = gradient_of(op.out),
                      .d_x = only_destination_for(op.x),
                      .d_query_gain = gradient_if_trained(op.norm.query_gain),
                      .d_key_gain = gradient_if_trained(op.norm.key_gain)});
}

void Gradients::apply_rule(const Attention& op) {
    expect(!op.past, "attention over a cache has no gradient");
    emit(AttentionGradient{.q = op.q,
                           .k = op.k,
                           .v = op.v,
                           .starts = op.starts,
                           .out = op.out,
                           .log_sums = op.log_sums,
                           .d_out = gradient_of(op.out),
                           .d_q = only_destination_for(op.q),
                           .d_k = only_destination_for(op.k),
                           .d_v = only_destination_for(op.v),
                           .sinks = needs_gradient(op.sinks) ? op.sinks : Tensor{},
                           .d_sinks = gradient_if_trained(op.sinks),
                           .head_size = op.head_size,
                           .length = op.length,
                           .window = op.window});
}

void Gradients::apply_rule(const Dropout& op) {
    const Tensor d_out = gradient_of(op.out);
    pass_through(op.residual, d_out);
    if (!needs_gradient(op.x)) return;
    const Destination d_x = destination_for(op.x);
    emit(Dropout{
        .x = d_out, .seed = op.seed, .residual = d_x.earlier, .out = d_x.out, .rate = op.rate, .site = op.site});
}

void Gradients::apply_rule(CrossEntropy& op) {
    expect(static_cast<bool>(op.weight), "only a weighted loss has a gradient");
    const bool in_place = op.logits.type == stored_as(program_.precision());
    op.d_logits = in_place ? op.logits : program_.activation(op.logits.rows, op.logits.columns);
    of_temporaries_[op.logits.temporary] = op.d_logits;
}

Tensor Gradients::rounded(const Tensor& gradient) {
    if (program_.precision() != DataType::f16 || gradient.type == DataType::f16 || emitted_.empty()) return gradient;
    auto* source = std::get_if<NormGradient>(&emitted_.back());
    if (source == nullptr || source->d_x != gradient) return gradient;
    return source->rounded_d_x = program_.activation(gradient.rows, gradient.columns);
}

Tensor Gradients::gradient_if_trained(const Tensor& weight) const {
    return needs_gradient(weight) ? gradient_of(weight) : Tensor{};
}

const Gradients::Trained* Gradients::trained_around(const Tensor& view) const {
    const auto after = of_weights_.upper_bound({view.buffer.get(), view.offset});
    if (after == of_weights_.begin()) return nullptr;
    const Trained& nearest = std::prev(after)->second;
    const Tensor& weight = nearest.weight;
    return weight.buffer == view.buffer && view.offset < weight.offset + weight.extent() ? &nearest : nullptr;
}

bool Gradients::needs_gradient(const Tensor& tensor) const {
    if (tensor.temporary != 0) return depends_on_trained_.contains(tensor.temporary);
    return trained_around(tensor) != nullptr;
}

Tensor Gradients::gradient_of(const Tensor& tensor) const {
    const Trained* trained = tensor.temporary == 0 ? trained_around(tensor) : nullptr;
    // The gradient of a view is the same view of the whole's gradient.
    Tensor view = trained != nullptr ? trained->gradient : of_temporaries_.at(tensor.temporary);
    const size_t start = trained != nullptr ? trained->weight.offset : 0;
    view.offset += (tensor.offset - start) / size_of(tensor.type) * size_of(view.type);
    view.rows = tensor.rows;
    view.columns = tensor.columns;
    view.stride = tensor.stride;
    return view;
}

Gradients::Destination Gradients::destination_for(const Tensor& tensor) {
    if (tensor.temporary == 0) return {.out = gradient_of(tensor), .earlier = gradient_of(tensor)};
    const Tensor whole = program_.whole(tensor);
    Tensor& gradient = of_temporaries_[tensor.temporary];
    // Views are taken to divide their temporary between them, so each fills its own part of one gradient.
    const Tensor earlier = tensor == whole ? gradient : Tensor{};
    if (!gradient || earlier) gradient = program_.temporary(whole.rows, whole.columns, whole.type);
    return {.out = gradient_of(tensor), .earlier = earlier};
}

Tensor Gradients::only_destination_for(const Tensor& tensor) {
    const Destination destination = destination_for(tensor);
    expect(!destination.earlier, "this op's input has no other use");
    return destination.out;
}

void Gradients::pass_through(const Tensor& residual, const Tensor& d_out) {
    if (!needs_gradient(residual)) return;
    // The parts of a layer each add their own view of it, and between them pass on one gradient.
    const Tensor whole = program_.whole(d_out);
    expect(whole.columns == program_.whole(residual).columns, "a residual is laid out like the result");
    expect(of_temporaries_.emplace(residual.temporary, whole).first->second == whole,
           "adding a residual is its last use");
}

void Gradients::mark_dependents(size_t end) {
    for (; marked_ops_ < end; ++marked_ops_) {
        std::visit(
            [this](auto& op) {
                if constexpr (requires { op.out; }) {
                    const auto is_trained = [this](const Tensor* operand) { return needs_gradient(*operand); };
                    if (std::ranges::any_of(op.operands(), is_trained)) depends_on_trained_.insert(op.out.temporary);
                }
            },
            program_.ops()[marked_ops_]);
    }
}

}  // namespace parrotlet::gpu
