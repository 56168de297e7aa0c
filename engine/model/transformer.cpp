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
            const Tensor attended = attend(normalise(x, w.attention_norm), layer);
            x = add_projection(last_rows(x, attended.rows), attended, w.attention_out);
            x = add_projection(x, expand(normalise(x, w.mlp_norm), w.mlp_in), w.mlp_out);
            p_.end_stage();
        }
        return normalise(x, weights_.final_norm);
    }

private:
    Tensor normalise(const Tensor& x, const Affine& w) {
        return norm(p_, x, w, config_.has_layer_norm() ? gpu::NormKind::layer : gpu::NormKind::rms,
                    config_.norm_epsilon);
    }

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
                          .head_size = config_.head_size,
                          .length = pass_.length};
        if (pass_.cache != nullptr) {
            op.k = remember(op.k, pass_.cache->layers[layer].keys);
            op.v = remember(op.v, pass_.cache->layers[layer].values);
            const bool is_last = layer + 1 == config_.layers;
            op.past = pass_.cache->past.slice_rows(is_last ? 1 : 0, 1);
            if (is_last) op.q = last_rows(op.q, op.length = 1);
        }
        return attention(p_, op);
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

    Tensor expand(const Tensor& x, const Affine& w) {
        if (config_.has_gate()) return swiglu(p_, linear(p_, x, w));
        using enum gpu::Activation;
        return linear(p_, x, w, {}, config_.architecture == Architecture::genai_v2 ? squared_relu : gelu);
    }

    Tensor add_projection(const Tensor& residual, const Tensor& x, const Affine& w) {
        if (pass_.dropout == 0) return linear(p_, x, w, residual);
        return dropout(p_, linear(p_, x, w), pass_.dropout_seed, pass_.dropout, residual);
    }

    Program& p_;
    const ModelConfig& config_;
    const Weights& weights_;
    const Pass& pass_;
};

}  // namespace

Tensor transformer(Program& p, const Model& model, const Pass& pass) {
    return Forward(p, model, pass).hidden_states();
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
