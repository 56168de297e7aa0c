#include "engine/formats/hf_config.h"

#include <cmath>

#include "engine/formats/reading.h"
#include "engine/real.h"
#include "engine/text/text_file.h"

namespace parrotlet {
namespace {

using nlohmann::json;

const char* class_of(Architecture architecture) {
    return std::array{"Qwen3ForCausalLM", "LlamaForCausalLM", "GPT2LMHeadModel", "Qwen2ForCausalLM",
                      "GptOssForCausalLM"}
        .at(static_cast<size_t>(architecture));
}

double number_in(const json& object, const std::string& field, std::optional<double> otherwise = {}) {
    if (!has(object, field) && otherwise) return *otherwise;
    if (!has(object, field) || !object[field].is_number()) fail("\"{}\" must be a number", field);
    return object[field];
}

RopeScaling read_yarn(const json& rope, size_t original_context, size_t context) {
    RopeScaling scaling =
        RopeScaling::yarn(number_in(rope, "factor", real(context) / real(original_context)), original_context);
    scaling.few_turns = number_in(rope, "beta_slow", scaling.few_turns);
    scaling.many_turns = number_in(rope, "beta_fast", scaling.many_turns);
    scaling.rounds_ramp = rope.value("truncate", true);
    const double above = number_in(rope, "mscale", 0);
    const double below = number_in(rope, "mscale_all_dim", 0);
    if (above != 0 && below != 0) scaling.size = std::lerp(1, scaling.size, above) / std::lerp(1, scaling.size, below);
    scaling.size = number_in(rope, "attention_factor", scaling.size);
    return scaling;
}

/// transformers 5 has all of it in "rope_parameters", and earlier versions the scaling in "rope_scaling".
void read_rope(const json& object, ModelConfig& config) {
    const json unstated = config.has_experts() ? json{{"rope_type", "yarn"},
                                                      {"factor", 32},
                                                      {"truncate", false},
                                                      {"original_max_position_embeddings", 4096}}
                                               : json::object();
    const json rope = has(object, "rope_scaling")      ? object["rope_scaling"]
                      : has(object, "rope_parameters") ? object["rope_parameters"]
                                                       : unstated;
    for (const json* fields : {&object, &rope}) require(*fields, "partial_rotary_factor", {1});
    for (const char* field : {"rope_type", "type"}) require(rope, field, {"default", "llama3", "yarn"});
    config.rope_theta =
        number_in(rope, "rope_theta", number_in(object, "rope_theta", config.has_experts() ? 150000 : 10000));
    const std::string type = rope.value("rope_type", rope.value("type", "default"));
    const char* original = "original_max_position_embeddings";
    const size_t original_context = size_in(object, original, size_in(rope, original, config.context));
    if (type == "yarn") config.rope_scaling = read_yarn(rope, original_context, config.context);
    if (type == "llama3") {
        config.rope_scaling = {.kind = RopeScaling::Kind::llama3,
                               .factor = number_in(rope, "factor"),
                               .original_context = original_context,
                               .few_turns = number_in(rope, "low_freq_factor"),
                               .many_turns = number_in(rope, "high_freq_factor")};
    }
}

json rope_fields(const RopeScaling& scaling) {
    if (scaling.kind == RopeScaling::Kind::none) return {{"rope_type", "default"}};
    if (scaling.kind == RopeScaling::Kind::listed)
        fail(
            "transformers cannot hold this model: its RoPE scaling is a list that no usual setting gives. Export it to "
            "GGUF");
    json fields{{"factor", scaling.factor}, {"original_max_position_embeddings", scaling.original_context}};
    if (scaling.kind == RopeScaling::Kind::llama3) {
        fields.update({{"rope_type", "llama3"},
                       {"low_freq_factor", scaling.few_turns},
                       {"high_freq_factor", scaling.many_turns}});
    } else {
        fields.update({{"rope_type", "yarn"},
                       {"beta_slow", scaling.few_turns},
                       {"beta_fast", scaling.many_turns},
                       {"truncate", scaling.rounds_ramp},
                       {"attention_factor", scaling.size}});
    }
    return fields;
}

void read_gpt2(const json& object, ModelConfig& config) {
    require(object, "activation_function", {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"});
    require(object, "scale_attn_weights", {true});
    for (const char* field : {"scale_attn_by_inverse_layer_idx", "add_cross_attention"})
        require(object, field, {false});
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

const char* layer_type(const ModelConfig& config, size_t layer) {
    return config.window_of(layer) != 0 ? "sliding_attention" : "full_attention";
}

void read_experts(const json& object, ModelConfig& config) {
    require(object, "swiglu_limit", {7});
    require(object, "swiglu_alpha", {1.702});
    config.experts = size_in(object, "num_local_experts");
    config.active_experts = size_in(object, "num_experts_per_tok", 4);
    config.window = size_in(object, "sliding_window", 128);
}

void read_llama_family(const json& object, ModelConfig& config) {
    require(object, "hidden_act", {"silu", "swish"});
    for (const char* field : {"mlp_bias", "use_sliding_window", "rope_interleaved"}) require(object, field, {false});
    if (config.architecture != Architecture::qwen2) require(object, "attention_bias", {config.has_biases()});
    if (config.has_experts()) read_experts(object, config);
    const json types = object.value("layer_types", json::array());
    for (size_t layer = 0; layer < types.size(); ++layer)
        require({{"layer_types", types[layer]}}, "layer_types", {layer_type(config, layer)});
    config.layers = size_in(object, "num_hidden_layers");
    config.width = size_in(object, "hidden_size");
    config.inner_width = size_in(object, "intermediate_size");
    config.heads = size_in(object, "num_attention_heads");
    config.kv_heads = size_in(object, "num_key_value_heads", config.has_experts() ? 8 : config.heads);
    config.head_size = size_in(object, "head_dim",
                               config.architecture == Architecture::qwen3 ? 128
                               : config.has_experts()                     ? 64
                                                                          : config.width / config.heads);
    config.context = size_in(object, "max_position_embeddings");
    config.norm_epsilon = object.value("rms_norm_eps", config.has_experts() ? 1e-5F : 1e-6F);
    read_rope(object, config);
    config.tied = object.value("tie_word_embeddings", false);
}

}  // namespace

void from_json(const json& json, ModelConfig& config) {
    config = {.architecture = hf_architecture(has(json, "model_type") ? json["model_type"] : ""),
              .vocabulary = size_in(json, "vocab_size")};
    require(json, "quantization_config", {});
    require(json, "is_causal", {true});
    require(json.value("auto_map", nlohmann::json::object()), "AutoModelForCausalLM", {});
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
        // Without any, a gpt_oss would have YaRN.
        if (config.rope_scaling.kind != RopeScaling::Kind::none || config.has_experts())
            json["rope_scaling"] = rope_fields(config.rope_scaling);
    }
    if (config.has_experts()) {
        json.update({{"num_local_experts", config.experts},
                     {"num_experts_per_tok", config.active_experts},
                     {"sliding_window", config.window}});
    }
}

json complete_hf_config(const ModelConfig& config) {
    json fields = config;
    fields["architectures"] = json::array({class_of(config.architecture)});
    if (config.has_rope()) {
        fields["hidden_act"] = "silu";
        fields["rope_parameters"] = rope_fields(config.rope_scaling);
        fields["rope_parameters"]["rope_theta"] = config.rope_theta;
    } else {
        fields["activation_function"] = "gelu_new";
    }
    return fields;
}

Architecture hf_architecture(const std::string& name) {
    using enum Architecture;
    for (const Architecture architecture : {qwen3, qwen2, llama, gpt2, gpt_oss}) {
        if (name_of(architecture) == name) return architecture;
    }
    fail(R"(its architecture ("model_type") is "{:.40}", and only qwen3, qwen2, llama, gpt2 and gpt_oss are supported)",
         name);
}

ModelConfig read_hf_config(const std::filesystem::path& path) {
    map_download(path);
    const std::string text = read_text_file(path);
    try {
        return parse_object(text).get<ModelConfig>();
    } catch (const std::exception& error) {
        fail("cannot use {}: {}", path.string(), cause_of(error));
    }
}

}  // namespace parrotlet
