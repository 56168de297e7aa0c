#include "engine/model/parameters.h"

#include <algorithm>

#include "gpu/memory_plan.h"

namespace parrotlet {

Weights bind_weights(const ModelConfig& config, const std::function<Slabs(const Parameter&)>& slabs_for) {
    using enum Parameter::Role;
    const auto tensor = [&](const std::string& name, Parameter::Role role, size_t rows, size_t columns) {
        return slabs_for({.name = name, .role = role, .rows = rows, .columns = columns}).front();
    };
    const auto bias_of = [&](const std::string& name, size_t size) {
        return (name.ends_with("qkv") ? config.has_qkv_bias() : config.has_biases())
                   ? tensor(name + ".bias", bias, 1, size)
                   : gpu::Tensor{};
    };
    const auto linear = [&](const std::string& name, Parameter::Role role, size_t outputs, size_t inputs) {
        const Slabs slabs = slabs_for({.name = name + ".weight", .role = role, .rows = outputs, .columns = inputs});
        return gpu::Affine{
            .weight = slabs.front(), .bias = bias_of(name, outputs), .further_rows = {slabs.begin() + 1, slabs.end()}};
    };
    const auto norm = [&](const std::string& name, size_t size) {
        return gpu::Affine{.weight = tensor(name + ".weight", gain, 1, size), .bias = bias_of(name, size)};
    };

    Weights weights;
    weights.embedding = tensor("embedding.weight", embedding, config.vocabulary, config.width);
    if (!config.has_rope()) weights.positions = tensor("positions.weight", embedding, config.context, config.width);
    for (size_t layer = 0; layer < config.layers; ++layer) {
        const std::string block = "blocks." + std::to_string(layer) + ".";
        weights.blocks.push_back({
            .attention_norm = norm(block + "attention_norm", config.width),
            .qkv = linear(block + "qkv", matrix, config.query_width() + 2 * config.kv_width(), config.width),
            .query_norm = config.has_qk_norm() ? norm(block + "query_norm", config.head_size) : gpu::Affine{},
            .key_norm = config.has_qk_norm() ? norm(block + "key_norm", config.head_size) : gpu::Affine{},
            .attention_out = linear(block + "attention_out", projection, config.width, config.query_width()),
            .mlp_norm = norm(block + "mlp_norm", config.width),
            .mlp_in = linear(block + "mlp_in", matrix, (config.has_gate() ? 2 : 1) * config.inner_width, config.width),
            .mlp_out = linear(block + "mlp_out", projection, config.width, config.inner_width),
        });
    }
    weights.final_norm = norm("final_norm", config.width);
    weights.head = config.tied ? weights.embedding : tensor("head.weight", embedding, config.vocabulary, config.width);
    return weights;
}

Layout::Layout(const ModelConfig& config) {
    bind_weights(config, [this](const Parameter& parameter) {
        parameters.push_back(parameter);
        return Slabs(1);
    });
    std::ranges::stable_partition(parameters, &Parameter::is_matrix);
    for (Parameter& parameter : parameters) {
        parameter.offset = size;
        size = gpu::round_up(size + parameter.size(), gpu::tensor_alignment / sizeof(float));
        count += parameter.size();
        if (parameter.is_matrix()) matrices_end = size;
    }
}

}  // namespace parrotlet
