// The rules for fine-tuning: which weights learn, how fast and for how long. docs/fine-tuning.md has their evidence.
#pragma once

#include "engine/train/settings.h"

namespace parrotlet {

/// What the planner needs to know of the model that a run starts from.
struct BaseModel {
    std::string name;
    ModelConfig config;
    size_t bytes = 0;  ///< On a device, frozen.
    bool is_quantised = false;
};

namespace recipe {

/// It knows little that is worth protecting, and has much to learn, so it goes on much as it was first trained.
bool is_small(const ModelConfig& base);

/// What the options ask for, or else the best that they allow and then the next best, for when memory is short.
std::vector<Trainable> trainables_for(const TrainOptions& options, const BaseModel& base, double tokens_learned);

/// What a token costs, against its cost when all the weights learn.
double cost_share(const ModelConfig& model, Trainable trainable);

/// How many tokens are worth learning from, repeats included.
double useful_tokens_for(const RunSettings& settings);
size_t fine_tuning_batch_for(double tokens, size_t length);
double fine_tuning_rate_for(const RunSettings& settings, size_t steps);

}  // namespace recipe
}  // namespace parrotlet
