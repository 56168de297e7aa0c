// What the user asks of a run, and the complete settings that the planner makes of it.
#pragma once

#include <filesystem>
#include <optional>

#include "engine/model/parameters.h"
#include "engine/text/vocabulary_learning.h"

namespace parrotlet {

enum class Precision : std::uint8_t { automatic, f32, f16, bf16 };

inline std::string name_of(Precision precision) {
    return std::array{"auto", "f32", "f16", "bf16"}.at(static_cast<size_t>(precision));
}

enum class OptimizerKind : std::uint8_t { adamw, muon };

inline std::string name_of(OptimizerKind optimizer) {
    return optimizer == OptimizerKind::muon ? "Muon" : "AdamW";
}

enum class Method : std::uint8_t { all_weights, last_layers, lora };

/// How long to train: a number of steps, or of minutes.
struct Duration {
    std::optional<size_t> steps;
    std::optional<double> minutes;

    /// Unless there are steps. With neither, it is a minute.
    [[nodiscard]] double seconds() const { return minutes.value_or(1) * 60; }
};

/// Whatever is left out is chosen for the text, the time and the device.
struct TrainOptions {
    Duration duration;
    std::optional<Method> method;  ///< Of fine-tuning. Each of the next two implies one.
    std::optional<size_t> lora_rank, last_layers;
    std::filesystem::path config_file;  ///< A Hugging Face config.json; the options below override it.
    std::optional<Architecture> architecture;
    std::optional<size_t> layers, width, heads, context;
    std::optional<size_t> experts, active_experts, window;  ///< Each implies gpt_oss.
    std::optional<double> balance;
    std::optional<TokenizerKind> tokenizer;
    std::optional<size_t> vocabulary;
    std::optional<size_t> batch, micro_batch;
    std::optional<OptimizerKind> optimizer;
    std::optional<double> learning_rate, weight_decay, dropout, label_smoothing, bpe_dropout;
    bool infill = false;  ///< Also teaches the model to fill a gap.
    Precision precision = Precision::automatic;
    std::uint64_t seed = 1;
    size_t save_every = 0;  ///< Steps between checkpoints that are kept for good.
};

struct TextSize {
    size_t bytes = 0;  ///< That are scored.
    size_t tokens = 0;
    size_t given = 0;  ///< Of those, the ones that are not scored.
    size_t documents = 0;
    size_t conversations = 0;      ///< Of those.
    size_t long_conversation = 0;  ///< In tokens, like the next. One in fifty is longer.
    size_t longest_conversation = 0;
};

/// The model that a run was fine-tuned from.
struct Origin {
    std::string name;  ///< Empty for a run from scratch.
    bool converses = false;
    bool is_exact = false;    ///< Its frozen weights are held in f32, whatever its file has.
    double general_loss = 0;  ///< Before any step.
};

struct RunSettings {
    ModelConfig model;
    size_t parameters = 0;
    Origin origin;
    Trainable trainable;
    TokenizerKind tokenizer = TokenizerKind::bpe;
    TextSize text;  ///< Of the part that is learned from.
    TextSize validation;
    size_t sequence = 0;     ///< Tokens in one, where that is less than the model's context.
    size_t batch = 0;        ///< Sequences in a step.
    size_t micro_batch = 0;  ///< As in Split; likewise the next.
    size_t streams = 1;
    bool recomputes = false;           ///< Activations, where memory is short. It changes no result.
    std::vector<std::string> kernels;  ///< The features that a Vulkan device used, since they decide its rounding.
    OptimizerKind optimizer = OptimizerKind::adamw;
    double learning_rate = 0;
    double weight_decay = 0;
    double dropout = 0;
    double label_smoothing = 0;
    double balance = 0;      ///< The weight of the loss that keeps all experts in use.
    double bpe_dropout = 0;  ///< At the start. It falls to zero by the end.
    bool infill = false;
    Precision precision = Precision::f32;
    std::uint64_t seed = 0;
    size_t save_every = 0;
    std::string sample_prompt;

    [[nodiscard]] bool is_fine_tuning() const { return !origin.name.empty(); }
    [[nodiscard]] bool converses() const { return text.conversations > 0; }
    /// A few examples say too little about a model to prefer an earlier checkpoint to the last.
    [[nodiscard]] bool validation_judges() const {
        constexpr size_t enough_tokens = 500;
        return (!is_fine_tuning() && !converses()) || validation.tokens - validation.given >= enough_tokens;
    }
    [[nodiscard]] size_t length() const { return sequence != 0 ? sequence : model.context; }
    [[nodiscard]] size_t tokens_per_step() const { return batch * length(); }
    [[nodiscard]] double passes_after(size_t steps) const {
        return static_cast<double>(steps * tokens_per_step()) / static_cast<double>(text.tokens);
    }
};

}  // namespace parrotlet
