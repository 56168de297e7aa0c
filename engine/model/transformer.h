// The transformer, written once. Training, scoring and generation all record this function.
#pragma once

#include "engine/model/model.h"

namespace parrotlet {

/// The keys and values of earlier tokens, for one sequence.
struct KvCache {
    struct Layer {
        gpu::Tensor keys, values;
    };
    std::vector<Layer> layers;
    gpu::Tensor slot;  ///< One i32: where the new tokens go.
    gpu::Tensor past;  ///< Two rows of i32: how many other slots the first new token sees, and how many the last.
};

/// What a layer recorded, for whoever wants to look inside.
struct LayerTrace {
    gpu::Attention attention;
    gpu::Route route;
    gpu::Tensor out;
};

/// The inputs of one forward pass over `sequences` rows of `length` tokens.
struct Pass {
    Pass(const Model& model, size_t sequences, size_t length);

    /// Numbers each sequence's tokens from `first`. They start from zero.
    void set_first_position(const ModelConfig& config, size_t first) const;

    /// Keeps apart the texts that share a sequence. `each` has, for each token, where in its sequence its text starts.
    void set_starts(const ModelConfig& config, const std::vector<std::int32_t>& each) const;

    size_t length;
    gpu::Tensor tokens;
    gpu::Tensor positions;  ///< RoPE's angles, or indices of learned positions.
    gpu::Tensor starts;     ///< Optional, and as in gpu::Attention.
    const KvCache* cache = nullptr;
    float dropout = 0;
    gpu::Tensor dropout_seed;
    gpu::Balance balance;  ///< Its loads have a row for each layer.
    std::vector<LayerTrace>* trace = nullptr;
};

/// Records the model up to its head, and returns the normalised hidden states, one row a token.
/// With a cache it returns only the last, and the last layer does no more for the others than to cache them.
gpu::Tensor transformer(gpu::Program& p, const Model& model, const Pass& pass);

/// What the head makes of the residual stream: f32 logits, for each row.
void predict(gpu::Program& p, const Model& model, const gpu::Tensor& stream, const gpu::Tensor& logits);

}  // namespace parrotlet
