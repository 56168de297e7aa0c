#include "engine/model/config.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/error.h"
#include "gpu/ops.h"

namespace parrotlet {

const std::map<std::string, Architecture>& architectures() {
    static const std::map<std::string, Architecture> by_name{{"qwen3", Architecture::qwen3},
                                                             {"llama", Architecture::llama},
                                                             {"gpt2", Architecture::gpt2},
                                                             {"gpt_oss", Architecture::gpt_oss}};
    return by_name;
}

std::string name_of(Architecture architecture) {
    return std::array{"qwen3", "llama", "gpt2", "qwen2", "gpt_oss", "GenAI v1", "GenAI v2"}.at(
        static_cast<size_t>(architecture));
}

RopeScaling RopeScaling::yarn(double factor, size_t original_context) {
    return {.kind = Kind::yarn,
            .factor = factor,
            .original_context = original_context,
            .size = 1 + 0.1 * std::log(std::max(factor, 1.0))};
}

void check_size(std::string_view name, size_t value, size_t limit) {
    if (value < 1 || value > limit) fail("the {} must be from 1 to {}, not {}", name, limit, value);
}

void validate(const ModelConfig& config) {
    check_size("vocabulary", config.vocabulary, most_tokens);
    check_size("number of layers", config.layers, 256);
    check_size("width", config.width, 1 << 15);
    check_size("feed-forward width", config.inner_width, 1 << 18);
    check_size("number of heads", config.heads, 1024);
    check_size("number of key and value heads", config.kv_heads, config.heads);
    check_size("size of a head (the width divided by the heads)", config.head_size, 256);
    check_size("context", config.context, 1 << 20);
    if (config.has_experts()) {
        check_size("number of experts", config.experts, gpu::most_experts);
        check_size("number of active experts", config.active_experts, std::min<size_t>(config.experts, 16));
        check_size("window", config.window, 1 << 20);
    }
    if (config.heads % config.kv_heads != 0) {
        fail("{} heads cannot share {} key and value heads evenly", config.heads, config.kv_heads);
    }
    if (config.architecture == Architecture::gpt2 &&
        (config.kv_heads != config.heads || config.query_width() != config.width)) {
        fail("gpt2 cannot share key and value heads, and its heads must add up to its width");
    }
    if (config.has_rope() && config.head_size % 2 != 0) {
        fail("{} needs heads of an even size, but a width of {} in {} heads gives {}", name_of(config.architecture),
             config.width, config.heads, config.head_size);
    }
    if (!(config.norm_epsilon > 0) || !(config.rope_theta > 0))
        fail("the norm's epsilon and RoPE's theta must be above zero");
    const RopeScaling& scaling = config.rope_scaling;
    const auto is_positive = [](double value) { return std::isfinite(value) && value > 0; };
    if (!std::ranges::all_of(
            std::array{scaling.factor, scaling.few_turns, scaling.many_turns - scaling.few_turns, scaling.size},
            is_positive) ||
        !std::ranges::all_of(scaling.divisors, is_positive))
        fail("the settings of its RoPE scaling are impossible");
}

}  // namespace parrotlet
