// Functions that record an op into a program and return its result, so that a model reads like its formulas.
#pragma once

#include "gpu/device.h"
#include "gpu/gradients.h"
#include "gpu/program.h"

namespace parrotlet::gpu {

/// LoRA: adds up · down to a frozen weight. Each part of that, such as the queries, has its own `up`, and its own rows
/// of `down`.
struct Adapter {
    Tensor down;
    std::vector<Tensor> ups;
};

/// A weight, and the bias that goes with it where there is one.
struct Affine {
    Tensor weight;
    Tensor bias;
    std::vector<Tensor> further_rows;  ///< Of the weight, where they are quantised in other types than its first.
    Adapter adapter;
};

/// The result is f32, since it starts the residual stream.
Tensor embed(Program& p, const Tensor& indices, const Tensor& table, const Tensor& residual = {});

/// activation(x · weightᵀ + bias + residual). With a residual, the result has its type.
Tensor linear(Program& p, const Tensor& x, const Affine& w, const Tensor& residual = {},
              Activation activation = Activation::none);

/// `gate_and_up` holds the two side by side.
Tensor swiglu(Program& p, const Tensor& gate_and_up);

/// Gives each row of `x` its `active` experts. The result's `out` has their shares.
Route route(Program& p, const Tensor& x, const Affine& router, size_t active, const Balance& balance);

/// Sends each row of `x` through the feed-forward layers of its experts, and adds up their shares and any residual.
/// Each weight and bias has those of the experts one after the other, and `in` all the gates before the up projections.
Tensor experts(Program& p, const Tensor& x, const Route& route, const Affine& in, const Affine& out,
               const Tensor& residual);

Tensor norm(Program& p, const Tensor& x, const Affine& w, NormKind kind, float epsilon);

Tensor rope(Program& p, const Tensor& x, const Tensor& angles, const HeadNorm& norm);

/// Fills in the outputs of `op`.
Attention attention(Program& p, Attention op);

Tensor dropout(Program& p, const Tensor& x, const Tensor& seed, float rate, const Tensor& residual);

/// Records the head and its loss a few rows at a time, so that the logits of a whole batch never exist.
/// `loss` lacks only its logits. With `gradients`, each chunk goes straight back to the head and to `hidden`.
void head_loss(Program& p, const DeviceInfo& device, const Tensor& hidden, const Tensor& head, const CrossEntropy& loss,
               Gradients* gradients = nullptr);

}  // namespace parrotlet::gpu
