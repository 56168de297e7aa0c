// What the user asks of a run, and the complete settings that the planner makes of it.
#pragma once

#include <optional>

#include "engine/model/config.h"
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

/// How long to train: a number of steps, or of minutes.
struct Duration {
    std::optional<size_t> steps;
    std::optional<double> minutes;
};

/// Whatever is left out is chosen for the text, the time and the device.
struct TrainOptions {
    Duration duration;
    std::filesystem::path config_file;  ///< A Hugging Face config.json; the options below override it.
    std::optional<Architecture> architecture;
    std::optional<size_t> layers, width, heads, context;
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
    size_t bytes = 0;
    size_t tokens = 0;
    size_t documents = 0;
};

struct RunSettings {
    ModelConfig model;
    size_t parameters = 0;
    TokenizerKind tokenizer = TokenizerKind::bpe;
    TextSize text;           ///< Of the part that is learned from.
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
    double bpe_dropout = 0;  ///< At the start. It falls to zero by the end.
    bool infill = false;
    Precision precision = Precision::f32;
    std::uint64_t seed = 0;
    size_t save_every = 0;
    std::string sample_prompt;

    [[nodiscard]] size_t tokens_per_step() const { return batch * model.context; }
    [[nodiscard]] double passes_after(size_t steps) const {
        return static_cast<double>(steps * tokens_per_step()) / static_cast<double>(text.tokens);
    }
};

}  // namespace parrotlet
