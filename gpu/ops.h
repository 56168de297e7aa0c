// The ops that a program is made of. Each has one kernel in cpu/ and one in vulkan/shaders/.
//
// An operand marked "optional" may be absent. `d_x` is the gradient of the loss with respect to `x`.
// Ops add to the gradients of weights, so that micro-batches and tied weights need no further step.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gpu/tensor.h"

namespace parrotlet::gpu {

using Operands = std::vector<Tensor*>;

/// out[first_row + r] = x[r], converted to the type of `out`.
struct Copy {
    static constexpr std::string_view name = "copy";
    Tensor x;
    Tensor first_row;  ///< Optional; one i32.
    Tensor out;
    Operands operands() { return {&x, &first_row, &out}; }
};

/// out[r] = table[indices[r]] + residual[r]
struct Embed {
    static constexpr std::string_view name = "embed";
    Tensor indices;  ///< [rows, 1], i32
    Tensor table;
    Tensor residual;  ///< Optional.
    Tensor out;
    Operands operands() { return {&indices, &table, &residual, &out}; }
};

/// d_table[indices[r]] += d_out[r]
struct EmbedGradient {
    static constexpr std::string_view name = "embed gradient";
    Tensor indices, d_out, d_table;
    Operands operands() { return {&indices, &d_out, &d_table}; }
};

enum class Activation : std::uint8_t { none, gelu, squared_relu };

/// out = activation(scale · a · b + bias + residual), where `a` and `b` may each be stored transposed.
/// A frozen `b` may be f16 on any device, or quantised. A plain layer may then round `a` to 8 bits, in groups.
struct Matmul {
    static constexpr std::string_view name = "matmul";
    Tensor a, b;
    Tensor bias;      ///< Optional; one row.
    Tensor residual;  ///< Optional; it may be `out` itself.
    Tensor out;
    Tensor before_activation;  ///< Optional; kept for the gradient.
    bool transpose_a = false;
    bool transpose_b = false;
    float scale = 1;
    Activation activation = Activation::none;
    size_t batch = 1;  ///< Of separate products, whose tensors lie one below the other. They share the bias.
    /// Optional, and as in Routing. The batch is then one of experts, each with its own row of the bias. These divide
    /// the rows of `a`, and with it those of the result or, if it is transposed, those of `b`.
    Tensor bounds;
    [[nodiscard]] size_t depth() const { return transpose_a ? a.rows / batch : a.columns; }
    [[nodiscard]] bool is_plain_layer() const {
        return transpose_b && !transpose_a && scale == 1 && (batch == 1 || bounds) && !before_activation;
    }
    [[nodiscard]] bool divides_result() const { return bounds && !transpose_a; }
    /// One product of the batch.
    [[nodiscard]] Matmul member(size_t index) const;
    /// That of an expert, which has `count` rows from `first`.
    [[nodiscard]] Matmul member(size_t expert, size_t first, size_t count) const;
    Operands operands() { return {&a, &b, &bias, &residual, &out, &before_activation, &bounds}; }
};

/// d_x = d_out · gelu'(x), for GELU in its tanh form.
struct GeluGradient {
    static constexpr std::string_view name = "gelu gradient";
    Tensor x, d_out, d_x;
    Operands operands() { return {&x, &d_out, &d_x}; }
};

/// d_bias += the sum of the rows of d_out
struct BiasGradient {
    static constexpr std::string_view name = "bias gradient";
    Tensor d_out, d_bias;
    Tensor bounds;  ///< Optional, and as in Routing. Each expert then has its own rows, and its own row of `d_bias`.
    Operands operands() { return {&d_out, &d_bias, &bounds}; }
};

/// out = silu(gate) · up
struct SwiGlu {
    static constexpr std::string_view name = "swiglu";
    Tensor gate, up, out;
    Operands operands() { return {&gate, &up, &out}; }
};

struct SwiGluGradient {
    static constexpr std::string_view name = "swiglu gradient";
    Tensor gate, up, d_out, d_gate, d_up;
    Operands operands() { return {&gate, &up, &d_out, &d_gate, &d_up}; }
};

constexpr size_t most_experts = 128;

/// Where the tokens go. Each makes k choices, and each choice gets a row, in the order of the experts and then of the
/// tokens. All are i32.
struct Routing {
    Tensor choices;  ///< [tokens · k, 1]: the experts of each token in turn, the best first.
    Tensor places;   ///< The row of each of those.
    Tensor bounds;   ///< [experts + 1, 1]: where each expert's rows start, and where the last one's end.
};

/// The loss that keeps all experts in use. For each scored token it is strength · experts · Σ p · f, where p is the
/// softmax over all experts, and f the share of its sequence's scored tokens that chose each.
struct Balance {
    Tensor targets, weight, state;  ///< As in CrossEntropy. Without them there is no such loss.
    Tensor loads;                   ///< Optional; one row. How many scored tokens chose each expert is added to it.
    size_t length = 0;              ///< Of a sequence.
    float strength = 0;
};

/// Chooses the k largest logits of each token, or of equal ones the first. out = the softmax over those.
struct Route {
    static constexpr std::string_view name = "route";
    Tensor logits;  ///< [tokens, experts], f32
    Tensor out;     ///< [tokens, k], f32
    Routing routing;
    Balance balance;  ///< For the gradient alone.
    Operands operands() { return {&logits, &out, &routing.choices, &routing.places, &routing.bounds}; }
};

struct RouteGradient {
    static constexpr std::string_view name = "route gradient";
    Tensor logits, choices, out, d_out, d_logits;
    Balance balance;
    Operands operands() {
        return {&logits,          &choices,        &out,           &d_out,        &d_logits,
                &balance.targets, &balance.weight, &balance.state, &balance.loads};
    }
};

// In the next two, p is the place of token t's choice j. Each is the other's gradient.

/// out[p] = shares[t, j] · x[t], and dots[t, j] = x[t] · rows[p]
struct Spread {
    static constexpr std::string_view name = "spread";
    Tensor x, places;
    Tensor shares, rows;  ///< Optional.
    Tensor out;
    Tensor dots;  ///< Needed with `rows`.
    Operands operands() { return {&x, &places, &shares, &rows, &out, &dots}; }
};

/// out[t] = Σ shares[t, j] · rows[p] + residual[t]
struct Combine {
    static constexpr std::string_view name = "combine";
    Tensor rows, places;
    Tensor shares, residual;  ///< Optional.
    Tensor out;
    Operands operands() { return {&rows, &places, &shares, &residual, &out}; }
};

/// out = g · sigmoid(alpha · g) · (1 + u), where g = min(gate + bias, limit) and u = clamp(up + bias, ±limit).
struct ClampedSwiGlu {
    static constexpr std::string_view name = "clamped swiglu";
    static constexpr float alpha = 1.702F;
    static constexpr float limit = 7;
    Tensor gate, up;
    Tensor gate_bias, up_bias;  ///< Optional; a row for each expert.
    Tensor bounds;              ///< As in Routing.
    Tensor out;
    Operands operands() { return {&gate, &up, &gate_bias, &up_bias, &bounds, &out}; }
};

struct ClampedSwiGluGradient {
    static constexpr std::string_view name = "clamped swiglu gradient";
    Tensor gate, up, gate_bias, up_bias, bounds, d_out, d_gate, d_up;
    Tensor d_gate_bias, d_up_bias;  ///< Optional; both or neither.
    Operands operands() {
        return {&gate, &up, &gate_bias, &up_bias, &bounds, &d_out, &d_gate, &d_up, &d_gate_bias, &d_up_bias};
    }
};

enum class NormKind : std::uint8_t { rms, layer };

/// out = (x − mean) / deviation · weight + bias, where RMSNorm takes the mean as zero.
struct Norm {
    static constexpr std::string_view name = "norm";
    Tensor x, weight;
    Tensor bias;  ///< Optional.
    Tensor out;
    Tensor statistics;  ///< [rows, 2]: the mean, and one over the deviation.
    NormKind kind = NormKind::rms;
    float epsilon = 0;
    Operands operands() { return {&x, &weight, &bias, &out, &statistics}; }
};

struct NormGradient {
    static constexpr std::string_view name = "norm gradient";
    Tensor x, weight, statistics, d_out;
    Tensor residual;  ///< Optional; added to `d_x`.
    Tensor d_x;
    Tensor rounded_d_x;       ///< Optional; an f16 copy, for the matmuls that read it next.
    Tensor d_weight, d_bias;  ///< Optional.
    NormKind kind = NormKind::rms;
    Operands operands() {
        return {&x, &weight, &statistics, &d_out, &residual, &d_x, &rounded_d_x, &d_weight, &d_bias};
    }
};

/// RMSNorm for each head, with one gain for the first `query_heads` of a row and another for the rest.
struct HeadNorm {
    Tensor query_gain, key_gain;  ///< Without them, there is no norm.
    size_t query_heads = 0;
    float epsilon = 0;
};

/// Rotary positions: after the norm, turns element i of each head's first half with element i of its second half.
struct Rope {
    static constexpr std::string_view name = "rope";
    Tensor x;
    Tensor angles;  ///< [period, head size]: cosines, then sines. Row r of `x` uses row r mod period.
    HeadNorm norm;
    Tensor out;
    Operands operands() { return {&x, &angles, &norm.query_gain, &norm.key_gain, &out}; }
};

struct RopeGradient {
    static constexpr std::string_view name = "rope gradient";
    Tensor x;  ///< Needed only with a norm.
    Tensor angles;
    HeadNorm norm;
    Tensor d_out, d_x;
    Tensor d_query_gain, d_key_gain;  ///< Optional.
    Operands operands() {
        return {&x, &angles, &norm.query_gain, &norm.key_gain, &d_out, &d_x, &d_query_gain, &d_key_gain};
    }
};

/// Causal attention within sequences of `length` rows. Groups of query heads share a key and value head.
struct Attention {
    static constexpr std::string_view name = "attention";
    Tensor q, k, v;
    /// Optional; [rows, 1], i32. Where in its sequence each query's document starts. It sees no key before that.
    Tensor starts;
    Tensor past;   ///< Optional; one i32. With it, `k` and `v` are a cache, of which query r sees rows 0 to past + r.
    Tensor sinks;  ///< Optional; one row. For each head, the score of a further key whose value is zero.
    Tensor out;
    Tensor log_sums;  ///< [rows, heads]: the log of each softmax's denominator, kept for the gradient.
    size_t head_size = 0;
    size_t length = 0;
    size_t window = 0;  ///< The most keys that a query sees, its own among them. Zero is no limit.
    Operands operands() { return {&q, &k, &v, &starts, &past, &sinks, &out, &log_sums}; }
};

struct AttentionGradient {
    static constexpr std::string_view name = "attention gradient";
    Tensor q, k, v, starts, out, log_sums, d_out, d_q, d_k, d_v;
    Tensor sinks, d_sinks;  ///< Optional; both or neither, since `log_sums` has all that the rest needs.
    size_t head_size = 0;
    size_t length = 0;
    size_t window = 0;
    Operands operands() { return {&q, &k, &v, &starts, &out, &log_sums, &d_out, &d_q, &d_k, &d_v, &sinks, &d_sinks}; }
};

/// out = (x / (1 − rate), or zero with probability `rate`) + residual.
/// The mask is a hash of the seed, the site and the element, so the gradient is this op again.
struct Dropout {
    static constexpr std::string_view name = "dropout";
    Tensor x;
    Tensor seed;      ///< One i32.
    Tensor residual;  ///< Optional.
    Tensor out;
    float rate = 0;
    std::uint32_t site = 0;  ///< Tells apart the dropouts of one program.
    /// An element is dropped when the top 24 bits of its hash are below this.
    [[nodiscard]] std::uint32_t threshold() const { return static_cast<std::uint32_t>(rate * (1U << 24U)); }
    Operands operands() { return {&x, &seed, &residual, &out}; }
};

/// losses[r] = −log softmax(logits[r])[targets[r]], or zero where the target is negative.
/// With a `weight`, d_logits is the gradient of weight · loss scale · Σ losses.
struct CrossEntropy {
    static constexpr std::string_view name = "cross-entropy";
    Tensor targets;  ///< [rows, 1], i32
    Tensor weight;   ///< Optional; one f32.
    Tensor state;    ///< A StepState; needed with `weight`.
    Tensor logits;
    Tensor losses;        ///< [rows, 1]
    Tensor d_logits;      ///< Needed with `weight`. It may be the logits themselves.
    float smoothing = 0;  ///< For the gradient alone, this share of each target is spread over all classes.
    Operands operands() { return {&targets, &weight, &state, &logits, &losses, &d_logits}; }
};

/// What the device knows about the optimiser's steps, as one row of f32.
struct StepState {
    float loss_scale = 1;
    float clean_steps = 0;      ///< Steps since the loss scale last changed.
    float updates = 0;          ///< Steps that were not skipped.
    float gradient_norm = 0;    ///< Of the latest step, before clipping.
    float gradient_factor = 0;  ///< Undoes the loss scale, and clips. Zero skips the step.
    static constexpr size_t columns = 5;
};

/// x[0] += the other rows, which are cleared.
struct MergeRows {
    static constexpr std::string_view name = "merge rows";
    Tensor x;
    Operands operands() { return {&x}; }
};

/// sums[r, i] = Σ x² over the i-th block of row r
struct SumSquares {
    static constexpr std::string_view name = "sum of squares";
    static constexpr size_t block = 8192;
    Tensor x, sums;
    Operands operands() { return {&x, &sums}; }
};

/// Turns the gradient's sums of squares into the next StepState. A gradient that is not finite skips the step and
/// halves the loss scale, which doubles again after `growth_interval` clean steps.
struct JudgeStep {
    static constexpr std::string_view name = "judge step";
    static constexpr float largest_loss_scale = 1 << 24;
    Tensor sums, state;
    float largest_norm = 1;
    float growth_interval = 0;  ///< Zero never raises the scale.
    Operands operands() { return {&sums, &state}; }
};

/// One AdamW step on a row of f32 weights, unless the state says to skip it. Clears the gradients either way.
struct AdamW {
    static constexpr std::string_view name = "adamw";
    Tensor state;
    Tensor learning_rate;  ///< One f32.
    Tensor weights, gradients, first_moments, second_moments;
    Tensor rounded_weights;  ///< Optional; the f16 copy that matmuls read.
    float beta1 = 0;
    float beta2 = 0;
    float epsilon = 0;
    float weight_decay = 0;
    Operands operands() {
        return {&state, &learning_rate, &weights, &gradients, &first_moments, &second_moments, &rounded_weights};
    }
};

// The next three, with some matmuls, make a Muon step. A row is one matrix, and the first and last obey the state.

/// Nesterov momentum: moments = mix(g, moments, beta), and out = mix(g, moments, beta). Clears the gradients.
struct Momentum {
    static constexpr std::string_view name = "momentum";
    Tensor state, gradients, moments, out;
    float beta = 0;
    Operands operands() { return {&state, &gradients, &moments, &out}; }
};

/// out[r] = x[r] · size / (√Σ sums[r] + epsilon), where `sums` are the sums of its squares. `out` may be `x`.
struct Rescale {
    static constexpr std::string_view name = "rescale";
    static constexpr float epsilon = 1e-12F;
    Tensor sums, x, out;
    float size = 1;
    Operands operands() { return {&sums, &x, &out}; }
};

/// weights −= learning rate · (scale · direction + weight decay · weights)
struct Descend {
    static constexpr std::string_view name = "descend";
    Tensor state, learning_rate, direction, weights;
    Tensor rounded_weights;  ///< Optional.
    float scale = 1;
    float weight_decay = 0;
    Operands operands() { return {&state, &learning_rate, &direction, &weights, &rounded_weights}; }
};

using Op = std::variant<Copy, Embed, EmbedGradient, Matmul, GeluGradient, BiasGradient, SwiGlu, SwiGluGradient, Route,
                        RouteGradient, Spread, Combine, ClampedSwiGlu, ClampedSwiGluGradient, Norm, NormGradient, Rope,
                        RopeGradient, Attention, AttentionGradient, Dropout, CrossEntropy, MergeRows, SumSquares,
                        JudgeStep, AdamW, Momentum, Rescale, Descend>;

Operands operands_of(Op& op);
/// For a profile. A matmul's tells its transposes, which differ for a layer's output and its two gradients.
std::string name_of(const Op& op);

/// The floating-point operations of an op's matrix products; zero for the ops that only stream memory.
double flops_of(const Op& op);

}  // namespace parrotlet::gpu
