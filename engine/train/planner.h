// Chooses whatever the user left open, from the size of the text, the time and the speed of the device.
#pragma once

#include "engine/train/schedule.h"
#include "engine/train/settings.h"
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
    Planner(TrainOptions options, size_t text_bytes, gpu::DeviceInfo device, double flops_per_second);

    [[nodiscard]] TokenizerKind tokenizer() const { return tokenizer_; }
    /// The most tokens that the tokenizer should learn.
    [[nodiscard]] size_t vocabulary() const { return model_.vocabulary; }

    /// The plan for the tokenizer that was learned. Throws if it cannot fit the device.
    [[nodiscard]] Plan plan(size_t vocabulary, size_t tokens, double novelty) const;
    /// The likely plan, before there is a tokenizer.
    [[nodiscard]] Plan estimate() const;

private:
    TrainOptions options_;
    size_t text_bytes_;
    gpu::DeviceInfo device_;
    double flops_;  ///< That the whole run can spend.
    TokenizerKind tokenizer_;
    ModelConfig model_;
};

/// Throws unless the duration is a sensible number of steps or of minutes.
void validate(const Duration& duration);

bool has_precision(const gpu::DeviceInfo& device, Precision precision);

/// Resolves `automatic` to the fastest, and throws if the device lacks the precision.
Precision precision_on(const gpu::DeviceInfo& device, Precision wanted);

/// The same for a model that only predicts. There, bf16 would round the scores and gain little.
Precision precision_for_use(const gpu::DeviceInfo& device, Precision wanted);

/// Sets the micro-batch, unless it is given, to the largest that suits the device, and recomputation if that is not
/// enough. Returns the bytes that training then takes, and throws if the device has fewer.
size_t fit_to_device(RunSettings& settings, const gpu::DeviceInfo& device);

}  // namespace parrotlet
