#include "engine/formats/hf_config.h"

#include <nlohmann/json.hpp>

#include "engine/error.h"
#include "engine/text/text_file.h"

namespace parrotlet {
namespace {

using nlohmann::json;

bool has(const json& object, const char* field) {
    return object.contains(field) && !object[field].is_null();
}

size_t size_in(const json& object, const char* field, std::optional<size_t> otherwise = {}) {
    if (!has(object, field) && otherwise) return *otherwise;
    if (!has(object, field) || !object[field].is_number_unsigned() || object[field] == 0)
        fail("\"{}\" must be a whole number above zero", field);
    return object[field];
}

void require(const json& object, const char* field, const json& supported) {
    if (has(object, field) && object[field] != supported)
        fail("\"{}\": {} is not supported", field, object[field].dump());
}

void read_gpt2(const json& object, ModelConfig& config) {
    require(object, "activation_function", "gelu_new");
    require(object, "scale_attn_weights", true);
    require(object, "scale_attn_by_inverse_layer_idx", false);
    config.layers = size_in(object, "n_layer");
    config.width = size_in(object, "n_embd");
    config.inner_width = size_in(object, "n_inner", 4 * config.width);
    config.heads = config.kv_heads = size_in(object, "n_head");
    if (config.width % config.heads != 0) fail(R"("n_embd" must be a multiple of "n_head")");
    config.head_size = config.width / config.heads;
    config.context = size_in(object, "n_positions");
    config.norm_epsilon = object.value("layer_norm_epsilon", 1e-5F);
    config.tied = object.value("tie_word_embeddings", true);
}

void read_llama_family(const json& object, ModelConfig& config) {
    require(object, "hidden_act", "silu");
    for (const char* field : {"attention_bias", "mlp_bias", "use_sliding_window"}) require(object, field, false);
    require(object, "rope_scaling", nullptr);
    const json& rope = has(object, "rope_parameters") ? object["rope_parameters"] : object;
    require(rope, "rope_type", "default");
    config.layers = size_in(object, "num_hidden_layers");
    config.width = size_in(object, "hidden_size");
    config.inner_width = size_in(object, "intermediate_size");
    config.heads = size_in(object, "num_attention_heads");
    config.kv_heads = size_in(object, "num_key_value_heads", config.heads);
    config.head_size =
        size_in(object, "head_dim", config.architecture == Architecture::qwen3 ? 128 : config.width / config.heads);
    config.context = size_in(object, "max_position_embeddings");
    config.norm_epsilon = object.value("rms_norm_eps", 1e-6F);
    config.rope_theta = rope.value("rope_theta", object.value("rope_theta", 10000.0));
    config.tied = object.value("tie_word_embeddings", false);
}

}  // namespace

void from_json(const json& json, ModelConfig& config) {
    const std::string type = has(json, "model_type") ? json["model_type"] : "";
    if (!architectures().contains(type)) fail(R"("model_type" must be qwen3, llama or gpt2, not "{}")", type);
    config = {.architecture = architectures().at(type), .vocabulary = size_in(json, "vocab_size")};
    (config.architecture == Architecture::gpt2 ? read_gpt2 : read_llama_family)(json, config);
    validate(config);
}

void to_json(json& json, const ModelConfig& config) {
    json = {{"model_type", name_of(config.architecture)},
            {"vocab_size", config.vocabulary},
            {"tie_word_embeddings", config.tied}};
    if (config.architecture == Architecture::gpt2) {
        json.update({{"n_layer", config.layers},
                     {"n_embd", config.width},
                     {"n_inner", config.inner_width},
                     {"n_head", config.heads},
                     {"n_positions", config.context},
                     {"layer_norm_epsilon", config.norm_epsilon}});
    } else {
        json.update({{"num_hidden_layers", config.layers},
                     {"hidden_size", config.width},
                     {"intermediate_size", config.inner_width},
                     {"num_attention_heads", config.heads},
                     {"num_key_value_heads", config.kv_heads},
                     {"head_dim", config.head_size},
                     {"max_position_embeddings", config.context},
                     {"rms_norm_eps", config.norm_epsilon},
                     {"rope_theta", config.rope_theta}});
    }
}

ModelConfig read_hf_config(const std::filesystem::path& path) {
    const std::string text = read_text_file(path);
    try {
        return json::parse(text).get<ModelConfig>();
    } catch (const std::exception& error) {
        fail("{} is not a configuration that Parrotlet can use: {}", path.string(), error.what());
    }
}

}  // namespace parrotlet
