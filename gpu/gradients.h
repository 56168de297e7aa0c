// Derives the backward pass of a program, from one gradient rule for each op.
#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "gpu/program.h"

namespace parrotlet::gpu {

class Gradients {
public:
    explicit Gradients(Program& program) : program_(program) {}

    /// Asks for the gradient of `weight` to be added to `gradient`. Weights that are never named are frozen.
    void train(const Tensor& weight, const Tensor& gradient);

    /// Appends the gradients of the ops from `first` up to `end`, last op first. The walk starts at a CrossEntropy.
    void walk_back(size_t first, size_t end);

private:
    /// Where a rule writes a gradient, and what the tensor's other uses have already given, for the rule to add.
    struct Destination {
        Tensor out;
        Tensor earlier;
    };

    struct Trained {
        Tensor weight, gradient;
    };

    void apply_rule(const Embed& op);
    void apply_rule(Matmul& op);
    void apply_rule(const SwiGlu& op);
    void apply_rule(const Route& op);
    void apply_rule(const Spread& op);
    void apply_rule(const Combine& op);
    void apply_rule(const ClampedSwiGlu& op);
    void apply_rule(const Norm& op);
    void apply_rule(const Rope& op);
    void apply_rule(const Attention& op);
    void apply_rule(const Dropout& op);
    void apply_rule(CrossEntropy& op);

    /// The weight of which `view` is a part, or null.
    [[nodiscard]] const Trained* trained_around(const Tensor& view) const;
    [[nodiscard]] bool needs_gradient(const Tensor& tensor) const;
    [[nodiscard]] Tensor gradient_of(const Tensor& tensor) const;
    [[nodiscard]] Tensor gradient_if_trained(const Tensor& weight) const;
    Destination destination_for(const Tensor& tensor);
    /// For the rules that cannot add to an earlier gradient.
    Tensor only_destination_for(const Tensor& tensor);
    void pass_through(const Tensor& residual, const Tensor& d_out);
    /// In f16, has the norm that made the residual stream's gradient leave a copy, which matmuls read in half the time.
    Tensor rounded(const Tensor& gradient);
    void mark_dependents(size_t end);
    void emit(Op op) { emitted_.push_back(std::move(op)); }

    Program& program_;
    std::map<std::pair<const Buffer*, size_t>, Trained> of_weights_;  ///< By buffer and offset.
    std::map<size_t, Tensor> of_temporaries_;
    std::set<size_t> depends_on_trained_;  ///< Temporaries that a trained weight has influenced.
    size_t marked_ops_ = 0;
    std::vector<Op> emitted_;
};

}  // namespace parrotlet::gpu
