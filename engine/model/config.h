// The shape of a model, and what sets the architectures apart.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace parrotlet {

enum class Architecture : std::uint8_t { qwen3, llama, gpt2, qwen2, gpt_oss, genai_v1, genai_v2 };

/// Those that a new run can choose, by the names that transformers and the command line use.
const std::map<std::string, Architecture>& architectures();
std::string name_of(Architecture architecture);

constexpr size_t most_tokens = 1 << 20;

/// Slows RoPE's slowest pairs by `factor`, and leaves its fastest, so that a model reads a longer context.
struct RopeScaling {
    enum class Kind : std::uint8_t { none, llama3, yarn, listed };

    Kind kind = Kind::none;
    double factor = 1;
    size_t original_context = 1;
    double few_turns = 1;  ///< In that context. A pair with fewer is slowed in full, and one with many not at all.
    double many_turns = 32;
    bool rounds_ramp = true;
    double size = 1;               ///< Multiplies queries and keys.
    std::vector<double> divisors;  ///< If they are listed, one for each pair.

    /// With the usual settings.
    static RopeScaling yarn(double factor, size_t original_context);
    bool operator==(const RopeScaling&) const = default;
};

struct ModelConfig {
    Architecture architecture = Architecture::qwen3;
    size_t vocabulary = 0;
    size_t layers = 0;
    size_t width = 0;
    size_t inner_width = 0;  ///< Of the feed-forward layers, or of each expert.
    size_t heads = 0;
    size_t kv_heads = 0;
    size_t head_size = 0;
    size_t context = 0;
    size_t experts = 0;         ///< In each layer. Only gpt_oss has this and the next two.
    size_t active_experts = 0;  ///< For each token.
    size_t window = 0;          ///< The tokens that every other layer sees, from the first layer on.
    float norm_epsilon = 1e-5F;
    double rope_theta = 10000;
    RopeScaling rope_scaling;
    bool tied = true;  ///< The head is the embedding.

    [[nodiscard]] bool is_genai() const { return architecture >= Architecture::genai_v1; }
    [[nodiscard]] bool has_biases() const { return architecture == Architecture::gpt2 || has_experts(); }
    [[nodiscard]] bool has_experts() const { return architecture == Architecture::gpt_oss; }
    [[nodiscard]] bool has_sinks() const { return architecture == Architecture::gpt_oss; }
    [[nodiscard]] bool has_qkv_bias() const { return has_biases() || architecture == Architecture::qwen2; }
    [[nodiscard]] bool has_layer_norm() const { return architecture == Architecture::gpt2; }
    [[nodiscard]] bool has_rope() const { return architecture != Architecture::gpt2; }
    [[nodiscard]] bool has_gate() const { return architecture != Architecture::gpt2 && !is_genai(); }
    /// GenAI's comes after RoPE, but has no gains, so the order makes no difference.
    [[nodiscard]] bool has_qk_norm() const {
        return architecture == Architecture::qwen3 || architecture == Architecture::genai_v2;
    }

    [[nodiscard]] size_t query_width() const { return heads * head_size; }
    [[nodiscard]] size_t kv_width() const { return kv_heads * head_size; }
    [[nodiscard]] size_t window_of(size_t layer) const { return layer % 2 == 0 ? window : 0; }

    bool operator==(const ModelConfig&) const = default;
};

/// Throws, naming the size, unless a model of this shape can exist.
void validate(const ModelConfig& config);

/// Throws unless `value` is from 1 to `limit`.
void check_size(std::string_view name, size_t value, size_t limit);

}  // namespace parrotlet
