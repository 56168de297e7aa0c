// Small models with awkward sizes and random weights, for the tests of what is built on them.
#pragma once

#include "engine/model/transformer.h"
#include "engine/random.h"
#include "engine/text/token.h"

namespace parrotlet::test {

inline constexpr std::array all_architectures{Architecture::qwen3, Architecture::llama, Architecture::gpt2,
                                              Architecture::gpt_oss};

inline ModelConfig small_config(Architecture architecture, size_t context = 11) {
    const bool is_gpt2 = architecture == Architecture::gpt2;
    const bool has_experts = architecture == Architecture::gpt_oss;
    return {.architecture = architecture,
            .vocabulary = 37,
            .layers = 2,
            .width = 24,
            .inner_width = 40,
            .heads = 4,
            .kv_heads = is_gpt2 ? 4U : 2U,
            .head_size = is_gpt2 ? 6U : 8U,
            .context = context,
            .experts = has_experts ? 3U : 0U,
            .active_experts = has_experts ? 2U : 0U,
            .window = has_experts ? 4U : 0U,
            .tied = architecture != Architecture::llama};
}

/// Unlike the first weights of a run, none is zero, so that every one matters. The second expert gets no token,
/// so that with three, neither rounding nor a small step changes which two a token has.
inline std::vector<float> random_weights(const Layout& layout) {
    Random random(1, Purpose::weights);
    std::vector<float> flat(layout.size);
    for (const Parameter& parameter : layout.parameters) {
        for (float& value : std::span(flat).subspan(parameter.offset, parameter.size())) {
            value =
                static_cast<float>((random.uniform() - 0.5) * 0.6 + (parameter.role == Parameter::Role::gain ? 1 : 0));
        }
        if (parameter.name.ends_with("router.bias")) flat[parameter.offset + 1] = -30;
    }
    return flat;
}

inline NamedSlabs weights_of(const Model& model) {
    NamedSlabs weights;
    for (const Parameter& parameter : model.layout().parameters) weights[parameter.name] = {model.operand(parameter)};
    return weights;
}

inline Model random_model(gpu::Device& device, const ModelConfig& config, gpu::DataType precision,
                          Trainable trainable = {}) {
    Model whole(device, config, precision);
    whole.set_weights(random_weights(whole.layout()));
    if (trainable.is_everything()) return whole;
    Model model(device, config, precision, trainable, weights_of(whole));
    model.set_weights(random_weights(model.layout()));
    return model;
}

inline Tokens random_tokens(size_t count, size_t vocabulary = 37) {
    Random random(2, Purpose::data_order);
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random.below(vocabulary));
    return tokens;
}

/// A row for each token, from one pass without a cache.
inline std::vector<float> all_logits(const Model& model, const Tokens& tokens) {
    const Pass pass(model, 1, tokens.size());
    pass.tokens.write(tokens);
    const gpu::Tensor logits = model.device().allocate(tokens.size(), model.config().vocabulary);
    gpu::Program p(model.precision());
    const gpu::Tensor hidden = transformer(p, model, pass);
    p.record(gpu::Matmul{.a = hidden, .b = model.weights().head, .out = logits, .transpose_b = true});
    model.device().compile(std::move(p))->run();
    return logits.read();
}

}  // namespace parrotlet::test
