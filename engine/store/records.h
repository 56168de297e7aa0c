// What the library keeps about a run, as plain values that can cross threads.
#pragma once

#include "engine/data/source.h"
#include "engine/text/chat_format.h"
#include "engine/train/schedule.h"
#include "engine/train/score.h"
#include "engine/train/settings.h"

namespace parrotlet {

using RunId = std::int64_t;

/// `interrupted` is a run whose trainer ended without saying so.
enum class RunStatus : std::uint8_t { training, paused, stopped, finished, interrupted };

std::string name_of(RunStatus status);

/// What a run was made from, so that it can be made again. It needs none of these to go on.
struct RunSource {
    TextSource text;  ///< Without any that was pasted.
    std::filesystem::path validation_file, config_file;
    std::string base;    ///< As in ModelChoice.
    std::string parent;  ///< The run that it was forked from,
    Moment forked_at;    ///< and where.
};

struct Run {
    RunId id = 0;
    std::string name;
    std::filesystem::path folder;
    RunStatus status = RunStatus::training;
    std::string device_id;
    std::string device_name;
    RunSource source;
    RunSettings settings;
    Schedule schedule;
    Moment now;
    double progress = 0;
    std::optional<double> best_bits_per_byte;
    std::vector<std::string> setbacks;  ///< Each time that it had to go back, and why.

    /// A timed run winds down before its time once it could only memorise.
    [[nodiscard]] bool ended_early() const {
        return schedule.is_timed() && schedule.end.step > 0 && now.step >= schedule.end.step;
    }
};

struct Metric {
    Moment at;
    double loss = 0;  ///< Of the step's batch, in nats a token.
    double learning_rate = 0;
    double gradient_norm = 0;
    std::optional<Score> validation;
    std::optional<double> general_loss;  ///< Of a fine-tuned model, on text like that which it came knowing.
    /// [layer, expert]: each one's share of its layer's work, since the last step that has this.
    std::vector<float> expert_loads;
};

/// What the model wrote after the run's sample prompt, or in reply to it.
struct Sample {
    size_t step = 0;
    std::string text;
};

struct Checkpoint {
    Moment at;
    std::optional<double> bits_per_byte;
    bool kept = false;  ///< Even when it is neither the best nor the last.
};

using ModelId = std::int64_t;

/// One that was downloaded into the library, or opened where it lies.
struct ImportedModel {
    ModelId id = 0;
    std::string name;
    std::filesystem::path path;
    bool downloaded = false;
    std::string architecture;
    size_t parameters = 0;
    std::string type;  ///< Of most of its weights.
    bool converses = false;

    bool operator==(const ImportedModel&) const = default;
};

/// Whose a conversation is. One of the two is zero.
struct Speaker {
    RunId run = 0;
    ModelId model = 0;

    bool operator==(const Speaker&) const = default;
};

struct Conversation {
    std::int64_t id = 0;  ///< Zero until it is stored.
    std::string title;    ///< Empty until it is renamed.
    Dialogue dialogue;
};

}  // namespace parrotlet
