// Chooses whatever the user left open, from the size of the text, the time and the speed of the device.
#pragma once

#include "engine/train/fine_tuning.h"
#include "engine/train/schedule.h"
#include "gpu/device.h"

namespace parrotlet {

struct Plan {
    RunSettings settings;
    Moment end;               ///< As in Schedule.
    size_t memory_bytes = 0;  ///< On the device.
    size_t expected_steps = 0;
};

class Planner {
public:
    /// `flops_per_second` is the device's speed at a matmul. A plan in steps ignores it, so that it repeats exactly.
    /// Throws if the options contradict each other or the device.
    /// With `holds_out`, some of the `text_bytes` are to be held out for validation.
    Planner(TrainOptions options, size_t text_bytes, bool holds_out, gpu::DeviceInfo device, double flops_per_second,
            std::optional<BaseModel> base = {});

    [[nodiscard]] const TrainOptions& options() const { return options_; }
    /// That are learned from.
    [[nodiscard]] size_t text_bytes() const { return text_bytes_; }
    /// Enough for a steady estimate, or less where a large model would take too long over that.
    [[nodiscard]] size_t most_validation_bytes() const;
    [[nodiscard]] TokenizerKind tokenizer() const { return tokenizer_; }
    /// The most tokens that the tokenizer should learn.
    [[nodiscard]] size_t vocabulary() const { return model_.vocabulary; }

    /// The plan for the tokenizer that was learned. Throws if it cannot fit the device.
    [[nodiscard]] Plan plan(size_t vocabulary, const TextSize& text, double novelty) const;

private:
    void choose_new_model();
    [[nodiscard]] size_t length_for(const TextSize& text) const;
    [[nodiscard]] Plan complete(RunSettings settings, double novelty) const;

    TrainOptions options_;
    std::optional<BaseModel> base_;
    gpu::DeviceInfo device_;
    double flops_;  ///< That the whole run can spend.
    size_t text_bytes_;
    Precision precision_;
    TokenizerKind tokenizer_ = TokenizerKind::bpe;
    ModelConfig model_;
};

/// Throws unless the duration is a sensible number of steps or of minutes.
void validate(const Duration& duration);
/// Likewise for the batch and the rates, too.
void validate(const TrainOptions& options);

bool has_precision(const gpu::DeviceInfo& device, Precision precision);

/// Resolves `automatic` to the fastest, and throws if the device lacks the precision.
Precision precision_on(const gpu::DeviceInfo& device, Precision wanted);

/// The same for a model that only predicts. There, bf16 would round the scores and gain little.
Precision precision_for_use(const gpu::DeviceInfo& device, Precision wanted);

/// Sets the micro-batch, unless it is given, to the largest that suits the device, and recomputation if that is not
/// enough. Returns the bytes that training then takes, and throws if the device has fewer.
size_t fit_to_device(RunSettings& settings, const gpu::DeviceInfo& device, size_t base_bytes = 0);

}  // namespace parrotlet
