// The shape of a model, and what sets the architectures apart.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace parrotlet {

enum class Architecture : std::uint8_t { qwen3, llama, gpt2 };

/// By the names that transformers and the command line use.
const std::map<std::string, Architecture>& architectures();
std::string name_of(Architecture architecture);

struct ModelConfig {
    Architecture architecture = Architecture::qwen3;
    size_t vocabulary = 0;
    size_t layers = 0;
    size_t width = 0;
    size_t inner_width = 0;  ///< Of the feed-forward layers.
    size_t heads = 0;
    size_t kv_heads = 0;
    size_t head_size = 0;
    size_t context = 0;
    float norm_epsilon = 1e-5F;
    double rope_theta = 10000;
    bool tied = true;  ///< The head is the embedding.

    [[nodiscard]] bool has_biases() const { return architecture == Architecture::gpt2; }
    [[nodiscard]] bool has_layer_norm() const { return architecture == Architecture::gpt2; }
    [[nodiscard]] bool has_rope() const { return architecture != Architecture::gpt2; }
    [[nodiscard]] bool has_gate() const { return architecture != Architecture::gpt2; }
    [[nodiscard]] bool has_qk_norm() const { return architecture == Architecture::qwen3; }

    [[nodiscard]] size_t query_width() const { return heads * head_size; }
    [[nodiscard]] size_t kv_width() const { return kv_heads * head_size; }

    bool operator==(const ModelConfig&) const = default;
};

/// Throws, naming the size, unless a model of this shape can exist.
void validate(const ModelConfig& config);

/// Throws unless `value` is from 1 to `limit`.
void check_size(std::string_view name, size_t value, size_t limit);

}  // namespace parrotlet
