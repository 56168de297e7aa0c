#include "engine/model/parameters.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/memory_plan.h"

namespace parrotlet {
namespace {

using enum Parameter::Role;

class Binder {
public:
    Binder(const ModelConfig& config, const std::function<Slabs(const Parameter&)>& slabs_for, Trainable trainable)
        : config_(config), slabs_for_(slabs_for), trainable_(trainable) {}

    Weights weights() {
        Weights weights;
        weights.embedding = table("embedding.weight", config_.vocabulary);
        if (!config_.has_rope()) weights.positions = table("positions.weight", config_.context);
        for (size_t layer = 0; layer < config_.layers; ++layer) {
            in_trained_block_ = trainable_.layers == 0 || layer + trainable_.layers >= config_.layers;
            weights.blocks.push_back(block("blocks." + std::to_string(layer) + "."));
        }
        weights.final_norm = norm("final_norm", config_.width);
        weights.head = config_.tied ? weights.embedding : table("head.weight", config_.vocabulary);
        return weights;
    }

private:
    BlockWeights block(const std::string& name) {
        const ModelConfig& c = config_;
        const size_t stacked = std::max<size_t>(c.experts, 1);
        return {
            .attention_norm = norm(name + "attention_norm", c.width),
            .qkv = linear(name + "qkv", matrix, c.query_width() + 2 * c.kv_width(), c.width),
            .query_norm = c.has_qk_norm() ? norm(name + "query_norm", c.head_size) : gpu::Affine{},
            .key_norm = c.has_qk_norm() ? norm(name + "key_norm", c.head_size) : gpu::Affine{},
            .attention_out = linear(name + "attention_out", projection, c.width, c.query_width()),
            .sinks = c.has_sinks() ? tensor(own(name + "sinks.weight", bias, 1, c.heads)) : gpu::Tensor{},
            .mlp_norm = norm(name + "mlp_norm", c.width),
            .router = c.has_experts() ? linear(name + "router", router, c.experts, c.width) : gpu::Affine{},
            .mlp_in = linear(name + "mlp_in", matrix, (c.has_gate() ? 2 : 1) * stacked * c.inner_width, c.width),
            .mlp_out = linear(name + "mlp_out", projection, stacked * c.width, c.inner_width),
        };
    }

    [[nodiscard]] Parameter own(const std::string& name, Parameter::Role role, size_t rows, size_t columns) const {
        const bool learns = role == embedding ? trainable_.is_everything() : in_trained_block_ && trainable_.rank == 0;
        const bool is_of_experts = name.find(".mlp_") != std::string::npos && name.find("_norm") == std::string::npos;
        return {.name = name,
                .role = role,
                .rows = rows,
                .columns = columns,
                .experts = is_of_experts ? config_.experts : 0,
                .is_frozen = !learns};
    }
    gpu::Tensor tensor(const Parameter& parameter) { return slabs_for_(parameter).front(); }
    gpu::Tensor table(const std::string& name, size_t rows) {
        return tensor(own(name, embedding, rows, config_.width));
    }

    gpu::Tensor bias_of(const std::string& name, size_t size) {
        const bool exists = name.ends_with("qkv") ? config_.has_qkv_bias() : config_.has_biases();
        return exists ? tensor(own(name + ".bias", bias, 1, size)) : gpu::Tensor{};
    }

    gpu::Affine norm(const std::string& name, size_t size) {
        return {.weight = tensor(own(name + ".weight", gain, 1, size)),
                .bias = config_.has_layer_norm() ? bias_of(name, size) : gpu::Tensor{}};
    }

    gpu::Affine linear(const std::string& name, Parameter::Role role, size_t outputs, size_t inputs) {
        const Parameter weight = own(name + ".weight", role, outputs, inputs);
        const Slabs slabs = slabs_for_(weight);
        const bool is_adapted =
            in_trained_block_ && trainable_.rank > 0 && weight.is_block_matrix() && weight.experts == 0;
        return {.weight = slabs.front(),
                .bias = bias_of(name, outputs),
                .further_rows = {slabs.begin() + 1, slabs.end()},
                .adapter = is_adapted ? adapter_for(weight) : gpu::Adapter{}};
    }

    /// Like a projection, each `up` starts as zero, so that the model starts as it was.
    gpu::Adapter adapter_for(const Parameter& weight) {
        const std::vector<size_t> parts = adapted_rows(config_, weight);
        const size_t rank = trainable_.rank;
        gpu::Adapter adapter{
            .down = tensor({.name = down_name(weight), .rows = parts.size() * rank, .columns = weight.columns})};
        for (size_t part = 0; part < parts.size(); ++part)
            adapter.ups.push_back(
                tensor({.name = up_name(weight, part), .role = projection, .rows = parts[part], .columns = rank}));
        return adapter;
    }

    const ModelConfig& config_;
    const std::function<Slabs(const Parameter&)>& slabs_for_;
    Trainable trainable_;
    bool in_trained_block_ = false;
};

}  // namespace

std::string name_of(Trainable trainable) {
    if (trainable.is_everything()) return "all weights";
    std::string layers = trainable.layers == 1 ? "the last layer" : fmt::format("the last {} layers", trainable.layers);
    if (trainable.rank == 0) return layers;
    return fmt::format("LoRA of rank {}{}", trainable.rank, trainable.layers != 0 ? " on " + layers : "");
}

std::string down_name(const Parameter& matrix) {
    return matrix.name + ".down";
}

std::string up_name(const Parameter& matrix, size_t part) {
    return matrix.name + ".up" + std::to_string(part);
}

std::vector<size_t> adapted_rows(const ModelConfig& config, const Parameter& matrix) {
    if (config.architecture == Architecture::gpt2) return {matrix.rows};
    if (matrix.name.ends_with("qkv.weight")) return {config.query_width(), config.kv_width(), config.kv_width()};
    if (matrix.name.ends_with("mlp_in.weight")) return {config.inner_width, config.inner_width};
    return {matrix.rows};
}

Weights bind_weights(const ModelConfig& config, const std::function<Slabs(const Parameter&)>& slabs_for,
                     Trainable trainable) {
    return Binder(config, slabs_for, trainable).weights();
}

Layout::Layout(const ModelConfig& config, Trainable trainable)
    : layers(trainable.layers != 0 ? trainable.layers : config.layers) {
    const auto note = [this](const Parameter& parameter) {
        if (!parameter.is_frozen) parameters.push_back(parameter);
        return Slabs(1);
    };
    bind_weights(config, note, trainable);
    std::ranges::stable_partition(parameters, &Parameter::is_matrix);
    for (Parameter& parameter : parameters) {
        parameter.offset = size;
        size = gpu::round_up(size + parameter.size(), gpu::tensor_alignment / sizeof(float));
        count += parameter.size();
        active +=
            parameter.experts != 0 ? parameter.size() / parameter.experts * config.active_experts : parameter.size();
        if (parameter.is_matrix()) matrices_end = size;
    }
}

}  // namespace parrotlet
