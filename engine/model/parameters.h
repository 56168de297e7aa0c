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
    gpu::Tensor sinks;
    gpu::Affine mlp_norm, router;
    gpu::Affine mlp_in, mlp_out;  ///< With a gate, `mlp_in` is the gate above the up projection.
};

struct Weights {
    gpu::Tensor embedding, positions;
    std::vector<BlockWeights> blocks;
    gpu::Affine final_norm;
    gpu::Tensor head;
};

/// Which weights learn. By default, all do.
struct Trainable {
    size_t layers = 0;  ///< If given, only so many of the last blocks, and the final norm.
    size_t rank = 0;    ///< If given, only LoRA adapters of this rank, on the matrices of those blocks.

    [[nodiscard]] bool is_everything() const { return layers == 0 && rank == 0; }
    bool operator==(const Trainable&) const = default;
};

/// Such as "LoRA of rank 16".
std::string name_of(Trainable trainable);

struct Parameter {
    /// `projection` is a matrix that writes to the residual stream.
    enum class Role : std::uint8_t { embedding, router, matrix, projection, gain, bias };

    std::string name;
    Role role = Role::matrix;
    size_t rows = 0;
    size_t columns = 0;
    size_t experts = 0;  ///< That each have a share of it.
    size_t offset = 0;   ///< In elements.
    bool is_frozen = false;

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

/// The names of a block matrix's adapter, and of each part of it, as in gpu::Adapter.
std::string down_name(const Parameter& matrix);
std::string up_name(const Parameter& matrix, size_t part);
/// The rows of those parts, which are the modules of transformers: the queries, keys and values, or the gate and the up
/// projection.
std::vector<size_t> adapted_rows(const ModelConfig& config, const Parameter& matrix);

/// The parameters that learn. Matrices come first, so that weight decay applies to one stretch.
struct Layout {
    explicit Layout(const ModelConfig& config, Trainable trainable = {});

    size_t layers;  ///< That have any of them.
    std::vector<Parameter> parameters;
    size_t matrices_end = 0;
    size_t size = 0;    ///< With the padding that aligns each parameter.
    size_t count = 0;   ///< Without it.
    size_t active = 0;  ///< Of those, the ones that each token meets.
};

/// A parameter's rows. They are one tensor, unless a file quantises the parts of a block's matrix in different types.
using Slabs = std::vector<gpu::Tensor>;
using NamedSlabs = std::map<std::string, Slabs>;

/// Gives each weight what `slabs_for` its parameter returns.
Weights bind_weights(const ModelConfig& config, const std::function<Slabs(const Parameter&)>& slabs_for,
                     Trainable trainable = {});

}  // namespace parrotlet
