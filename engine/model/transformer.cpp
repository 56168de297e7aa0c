#include "engine/model/transformer.h"

#include "engine/model/rope.h"

namespace parrotlet {
namespace {

using gpu::Affine;
using gpu::Program;
using gpu::Tensor;

Tensor last_rows(const Tensor& x, size_t count) {
    return x.slice_rows(x.rows - count, count);
}

Tensor normalise(Program& p, const ModelConfig& config, const Tensor& x, const Affine& w) {
    return norm(p, x, w, config.has_layer_norm() ? gpu::NormKind::layer : gpu::NormKind::rms, config.norm_epsilon);
}

class Forward {
public:
    Forward(Program& program, const Model& model, const Pass& pass)
        : p_(program), config_(model.config()), weights_(model.weights()), pass_(pass) {}

    Tensor hidden_states() {
        Tensor x = embed(p_, pass_.tokens, weights_.embedding);
        if (!config_.has_rope()) x = embed(p_, pass_.positions, weights_.positions, x);
        p_.end_stage();
        for (size_t layer = 0; layer < config_.layers; ++layer) {
            const BlockWeights& w = weights_.blocks[layer];
            const Tensor attended = attend(normalise(p_, config_, x, w.attention_norm), layer);
            x = add_projection(last_rows(x, attended.rows), attended, w.attention_out);
            x = trace_.out = add_feed_forward(x, normalise(p_, config_, x, w.mlp_norm), layer);
            if (pass_.trace != nullptr) pass_.trace->push_back(trace_);
            p_.end_stage();
        }
        return normalise(p_, config_, x, weights_.final_norm);
    }

private:
    Tensor attend(const Tensor& x, size_t layer) {
        const BlockWeights& w = weights_.blocks[layer];
        const Tensor qkv = linear(p_, x, w.qkv);
        const size_t query_width = config_.query_width();
        const size_t kv_width = config_.kv_width();
        const Tensor qk = add_positions(qkv.slice_columns(0, query_width + kv_width), w);
        gpu::Attention op{.q = qk.slice_columns(0, query_width),
                          .k = qk.slice_columns(query_width, kv_width),
                          .v = qkv.slice_columns(query_width + kv_width, kv_width),
                          .starts = pass_.starts,
                          .sinks = w.sinks,
                          .head_size = config_.head_size,
                          .length = pass_.length,
                          .window = config_.window_of(layer)};
        if (pass_.cache != nullptr) {
            op.k = remember(op.k, pass_.cache->layers[layer].keys);
            op.v = remember(op.v, pass_.cache->layers[layer].values);
            const bool is_last = layer + 1 == config_.layers;
            op.past = pass_.cache->past.slice_rows(is_last ? 1 : 0, 1);
            if (is_last) op.q = last_rows(op.q, op.length = 1);
        }
        return (trace_.attention = attention(p_, op)).out;
    }

    Tensor add_positions(const Tensor& qk, const BlockWeights& w) {
        if (!config_.has_rope()) return qk;
        return rope(p_, qk, pass_.positions,
                    {.query_gain = w.query_norm.weight,
                     .key_gain = w.key_norm.weight,
                     .query_heads = config_.heads,
                     .epsilon = config_.norm_epsilon});
    }

    Tensor remember(const Tensor& fresh, const Tensor& cached) {
        p_.record(gpu::Copy{.x = fresh, .first_row = pass_.cache->slot, .out = cached});
        return cached;
    }

    Tensor add_feed_forward(const Tensor& residual, const Tensor& x, size_t layer) {
        const BlockWeights& w = weights_.blocks[layer];
        if (!config_.has_experts()) return add_projection(residual, expand(x, w.mlp_in), w.mlp_out);
        gpu::Balance balance = pass_.balance;
        if (balance.loads) balance.loads = balance.loads.slice_rows(layer, 1);
        trace_.route = route(p_, x, w.router, config_.active_experts, balance);
        return add_to(residual,
                      [&](const Tensor& fused) { return experts(p_, x, trace_.route, w.mlp_in, w.mlp_out, fused); });
    }

    Tensor expand(const Tensor& x, const Affine& w) {
        if (config_.has_gate()) return swiglu(p_, linear(p_, x, w));
        using enum gpu::Activation;
        return linear(p_, x, w, {}, config_.architecture == Architecture::genai_v2 ? squared_relu : gelu);
    }

    Tensor add_projection(const Tensor& residual, const Tensor& x, const Affine& w) {
        return add_to(residual, [&](const Tensor& fused) { return linear(p_, x, w, fused); });
    }

    /// `layer` adds the residual itself, unless dropout comes between.
    Tensor add_to(const Tensor& residual, const auto& layer) {
        if (pass_.dropout == 0) return layer(residual);
        return dropout(p_, layer(Tensor{}), pass_.dropout_seed, pass_.dropout, residual);
    }

    Program& p_;
    const ModelConfig& config_;
    const Weights& weights_;
    const Pass& pass_;
    LayerTrace trace_;
};

}  // namespace

Tensor transformer(Program& p, const Model& model, const Pass& pass) {
    return Forward(p, model, pass).hidden_states();
}

void predict(Program& p, const Model& model, const Tensor& stream, const Tensor& logits) {
    const Weights& w = model.weights();
    p.record(gpu::Matmul{
        .a = normalise(p, model.config(), stream, w.final_norm), .b = w.head, .out = logits, .transpose_b = true});
}

Pass::Pass(const Model& model, size_t sequences, size_t length) : length(length) {
    using enum gpu::DataType;
    gpu::Device& device = model.device();
    tokens = device.allocate(sequences * length, 1, i32);
    positions = model.config().has_rope() ? device.allocate(length, model.config().head_size, f32)
                                          : device.allocate(sequences * length, 1, i32);
    set_first_position(model.config(), 0);
}

void Pass::set_first_position(const ModelConfig& config, size_t first) const {
    if (config.has_rope()) {
        positions.write(rope_angles(config, first, length, config.rope_scaling.size));
        return;
    }
    std::vector<std::int32_t> indices(positions.rows);
    for (size_t row = 0; row < indices.size(); ++row) indices[row] = static_cast<std::int32_t>(first + row % length);
    positions.write(indices);
}

void Pass::set_starts(const ModelConfig& config, const std::vector<std::int32_t>& each) const {
    starts.write(each);
    if (config.has_rope()) return;  // Which sees only distances.
    std::vector<std::int32_t> indices(each.size());
    for (size_t row = 0; row < indices.size(); ++row)
        indices[row] = static_cast<std::int32_t>(row % length) - each[row];
    positions.write(indices);
}

}  // namespace parrotlet
