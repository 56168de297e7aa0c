// The weights of a model: their names and shapes, and their places in one flat tensor.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/model/config.h"
#include "gpu/layers.h"

namespace parrotlet {

struct BlockWeights {
    gpu::Affine attention_norm, qkv, query_norm, key_norm, attention_out;
    gpu::Affine mlp_norm, mlp_in, mlp_out;  ///< With a gate, `mlp_in` is the gate above the up projection.
};

struct Weights {
    gpu::Tensor embedding, positions;
    std::vector<BlockWeights> blocks;
    gpu::Affine final_norm;
    gpu::Tensor head;
};

struct Parameter {
    /// `projection` is a matrix that writes to the residual stream.
    enum class Role : std::uint8_t { embedding, matrix, projection, gain, bias };

    std::string name;
    Role role = Role::matrix;
    size_t rows = 0;
    size_t columns = 0;
    size_t offset = 0;  ///< In elements.

    [[nodiscard]] bool is_matrix() const { return role != Role::gain && role != Role::bias; }
    [[nodiscard]] bool is_block_matrix() const { return role == Role::matrix || role == Role::projection; }
    [[nodiscard]] size_t size() const { return rows * columns; }
    [[nodiscard]] std::vector<size_t> shape() const {
        return is_matrix() ? std::vector{rows, columns} : std::vector{columns};
    }
    /// Its part of a flat tensor of weights, gradients or moments.
    [[nodiscard]] gpu::Tensor in(const gpu::Tensor& flat) const {
        return flat.slice_columns(offset, size()).reshaped(rows, columns);
    }
};

/// Matrices come first, so that weight decay applies to one stretch.
struct Layout {
    explicit Layout(const ModelConfig& config);

    std::vector<Parameter> parameters;
    size_t matrices_end = 0;
    size_t size = 0;   ///< With the padding that aligns each parameter.
    size_t count = 0;  ///< Without it.
};

/// A parameter's rows. They are one tensor, unless a file quantises the parts of a block's matrix in different types.
using Slabs = std::vector<gpu::Tensor>;

/// Gives each weight what `slabs_for` its parameter returns.
Weights bind_weights(const ModelConfig& config, const std::function<Slabs(const Parameter&)>& slabs_for);

}  // namespace parrotlet
