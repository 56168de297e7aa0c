// The scaling rules: which model, batch and rates learn most from a text in a given amount of arithmetic.
// docs/training.md has the runs that they were fitted to.
#pragma once

#include "engine/text/token.h"
#include "engine/train/settings.h"

namespace parrotlet::recipe {

/// Past this many passes over its text a model only memorises.
constexpr double most_passes = 40;

constexpr double usual_balance = 0.003;

/// Its depth, width, context and vocabulary. `flops` is what the device would do in the run's time at a matmul.
ModelConfig model_for(double flops, size_t text_bytes, size_t memory_bytes);
size_t head_size_for(size_t width);

/// What a token costs to learn from, as arithmetic at the speed of a matmul.
double cost_of_a_token(const ModelConfig& model);

size_t batch_for(double affordable_tokens, double useful_tokens, size_t context);
OptimizerKind optimizer_for(const RunSettings& settings);
double learning_rate_for(const RunSettings& settings, size_t steps);

/// What keeps a model from memorising.
struct Restraint {
    double weight_decay, dropout, label_smoothing, bpe_dropout;
};
Restraint restraint_for(const RunSettings& settings, size_t steps, double novelty);

/// How likely a next pair of tokens is to be one that the text lacks: by Good and Turing, the share that occur once.
double novelty_of(TokenSpan text);
/// That of a megabyte of prose.
constexpr double usual_novelty = 0.1;

}  // namespace parrotlet::recipe
