#include "engine/formats/gguf_model.h"

#include <cmath>

#include "engine/formats/gguf_tokenizer.h"
#include "engine/formats/hf_config.h"
#include "engine/formats/reading.h"
#include "engine/model/rope.h"

namespace parrotlet {
namespace {

using nlohmann::json;

constexpr std::string_view divisors_tensor = "rope_freqs.weight";

/// transformers' name, but for a hyphen.
std::string gguf_name_of(Architecture architecture) {
    return architecture == Architecture::gpt_oss ? "gpt-oss" : name_of(architecture);
}

Architecture architecture_in(const json& values) {
    const std::string name = values.value("general.architecture", "");
    return name == gguf_name_of(Architecture::gpt_oss) ? Architecture::gpt_oss : hf_architecture(name);
}

/// The keys under the architecture's name. Each is taken out as it is read, so that none can be ignored.
class Keys {
public:
    Keys(const json& values, const std::string& architecture) : prefix_(architecture + '.') {
        for (const auto& [key, value] : values.items()) {
            if (key.starts_with(prefix_)) left_[key] = value;
        }
    }

    size_t size(const std::string& key, std::optional<size_t> otherwise = {}) {
        return taken(key, size_in(left_, prefix_ + key, otherwise));
    }
    template <class Value>
    Value value(const std::string& key, const Value& otherwise) {
        return taken(key, left_.value(prefix_ + key, otherwise));
    }
    void expect(const std::string& key, const json& supported) {
        require(left_, prefix_ + key, {supported});
        ignore(key);
    }
    void ignore(const std::string& key) { left_.erase(prefix_ + key); }

    void refuse_the_rest() const {
        if (!left_.empty()) require(left_, left_.begin().key(), {});
    }

private:
    template <class Value>
    Value taken(const std::string& key, Value value) {
        ignore(key);
        return value;
    }

    std::string prefix_;
    json left_ = json::object();
};

void read_rope(Keys& keys, ModelConfig& config) {
    config.rope_theta = keys.value("rope.freq_base", 10000.0);
    keys.expect("rope.dimension_count", config.head_size);
    keys.ignore("rope.scaling.finetuned");
    const size_t original_context = keys.size("rope.scaling.original_context_length", config.context);
    const auto type = keys.value<std::string>("rope.scaling.type", "none");
    if (type == "yarn") {
        config.rope_scaling = RopeScaling::yarn(keys.value("rope.scaling.factor", 1.0), original_context);
    } else if (type != "none") {
        fail("the RoPE scaling \"{:.40}\" is not supported", type);
    }
    keys.expect("rope.scaling.factor", 1.0);
}

/// GGUF keeps Llama 3's scaling only as its result. Where that is of the usual settings, those are recovered.
void read_divisors(const StoredTensor& tensor, ModelConfig& config) {
    if (tensor.shape != std::vector{config.head_size / 2} || config.rope_scaling.kind != RopeScaling::Kind::none)
        fail("its tensor {} does not suit its configuration", divisors_tensor);
    std::vector<float> divisors(tensor.shape.front());
    format_of(tensor.type).decode(tensor.bytes.data(), divisors);
    config.rope_scaling = {.kind = RopeScaling::Kind::llama3,
                           .factor = divisors.back(),
                           .original_context = 8192,
                           .few_turns = 1,
                           .many_turns = 4};
    if (!std::ranges::equal(rope_divisors(config), divisors,
                            [](double ours, double theirs) { return std::abs(ours / theirs - 1) < 1e-5; }))
        config.rope_scaling = {.kind = RopeScaling::Kind::listed, .divisors = {divisors.begin(), divisors.end()}};
}

/// After the dense layers' width, which it has no use for.
void read_experts(Keys& keys, ModelConfig& config) {
    config.inner_width = keys.size("expert_feed_forward_length");
    config.experts = keys.size("expert_count");
    config.active_experts = keys.size("expert_used_count");
    config.window = keys.size("attention.sliding_window");
}

/// llama.cpp wants a gpt-oss to have a head of its own, so a tied one is there twice.
void drop_copied_head(std::map<std::string, StoredTensor>& tensors) {
    const auto head = tensors.find("output.weight");
    const auto embedding = tensors.find("token_embd.weight");
    if (head != tensors.end() && embedding != tensors.end() && head->second.type == embedding->second.type &&
        std::ranges::equal(head->second.bytes, embedding->second.bytes))
        tensors.erase(head);
}

ModelConfig read_config(const GgufContents& file, size_t tokens) {
    ModelConfig config{.architecture = architecture_in(file.values),
                       .vocabulary = tokens,
                       .tied = !file.tensors.contains("output.weight")};
    Keys keys(file.values, gguf_name_of(config.architecture));
    config.context = keys.size("context_length");
    config.width = keys.size("embedding_length");
    config.layers = keys.size("block_count");
    config.inner_width = keys.size("feed_forward_length");
    config.heads = keys.size("attention.head_count");
    config.kv_heads = keys.size("attention.head_count_kv", config.heads);
    config.head_size = keys.size("attention.key_length", config.width / config.heads);
    config.norm_epsilon =
        keys.value(config.has_layer_norm() ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon", 0.0F);
    keys.expect("attention.value_length", config.head_size);
    keys.expect("attention.causal", true);
    keys.ignore("vocab_size");
    if (config.has_experts()) read_experts(keys, config);
    for (const char* key : {"expert_count", "expert_used_count", "pooling_type", "attention.sliding_window"})
        keys.expect(key, 0);
    if (config.has_rope()) read_rope(keys, config);
    keys.refuse_the_rest();
    validate(config);
    return config;
}

std::uint32_t file_type_of(ElementType type) {
    return type == ElementType::q8_0 ? 7 : static_cast<std::uint32_t>(type);
}

}  // namespace

ModelFile read_gguf_model(const system::MappedFile& file) {
    GgufContents contents = parse_gguf(file.text());
    if (contents.values.value("split.count", 1) > 1)
        fail("it is one part of a split model; join the parts with llama-gguf-split --merge");
    require(contents.values, "general.type", {"model"});
    // An unknown one is named before any fault in its tokenizer.
    if (architecture_in(contents.values) == Architecture::gpt_oss) drop_copied_head(contents.tensors);
    ModelFile::Contents model{
        .vocabulary = read_gguf_tokenizer(contents.values), .naming = Naming::gguf, .files = {file}};
    model.config = read_config(contents, model.vocabulary.entries.size());
    if (const auto divisors = contents.tensors.extract(std::string(divisors_tensor)))
        read_divisors(divisors.mapped(), model.config);
    validate(model.config);
    model.tensors = std::move(contents.tensors);
    return ModelFile(std::move(model));
}

void write_gguf_model(const std::filesystem::path& path, const std::string& name, const ModelFile& model,
                      ElementType type, std::vector<TensorToWrite> tensors) {
    const ModelConfig& config = model.config();
    const RopeScaling& scaling = config.rope_scaling;
    const std::string architecture = gguf_name_of(config.architecture);
    if (config.architecture == Architecture::qwen2 && config.query_width() != config.width)
        fail("GGUF cannot hold this model: llama.cpp needs the heads of a qwen2 to add up to its width");

    GgufValues values = gguf_tokenizer_values(model.tokenizer().vocabulary());
    values.insert({{"general.architecture", architecture},
                   {"general.name", name},
                   {"general.file_type", file_type_of(type)},
                   {"general.quantization_version", 2U}});
    const auto set = [&](const std::string& key, size_t value) {
        values[architecture + '.' + key] = static_cast<std::uint32_t>(value);
    };
    const auto set_real = [&](const std::string& key, double value) {
        values[architecture + '.' + key] = static_cast<float>(value);
    };
    set("context_length", config.context);
    set("embedding_length", config.width);
    set("block_count", config.layers);
    set("feed_forward_length", config.inner_width);
    set("attention.head_count", config.heads);
    set("attention.head_count_kv", config.kv_heads);
    set("attention.key_length", config.head_size);
    set("attention.value_length", config.head_size);
    set_real(config.has_layer_norm() ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon",
             config.norm_epsilon);
    if (config.has_experts()) {
        set("expert_feed_forward_length", config.inner_width);
        set("expert_count", config.experts);
        set("expert_used_count", config.active_experts);
        set("attention.sliding_window", config.window);
        if (config.tied) tensors.emplace_back(tensors.front()).name = "output.weight";
    }
    if (config.has_rope()) {
        set("rope.dimension_count", config.head_size);
        set_real("rope.freq_base", config.rope_theta);
    }
    if (scaling.kind == RopeScaling::Kind::yarn) {
        if (scaling != RopeScaling::yarn(scaling.factor, scaling.original_context))
            fail(
                "GGUF cannot hold this model: llama.cpp has only YaRN's usual beta_fast, beta_slow, attention_factor "
                "and truncate");
        values[architecture + ".rope.scaling.type"] = std::string("yarn");
        set_real("rope.scaling.factor", scaling.factor);
        set("rope.scaling.original_context_length", scaling.original_context);
    } else if (scaling.kind != RopeScaling::Kind::none) {
        if (config.architecture != Architecture::llama)
            fail("GGUF cannot hold this model: llama.cpp has Llama 3's RoPE scaling only for llama");
        const std::vector<double> divisors = rope_divisors(config);
        tensors.push_back({.name = std::string(divisors_tensor), .shape = {divisors.size()}, .values = [divisors] {
                               return std::vector<float>(divisors.begin(), divisors.end());
                           }});
    }
    write_gguf(path, values, tensors);
}

}  // namespace parrotlet
