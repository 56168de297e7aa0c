#include "engine/train/fine_tuning.h"

#include <algorithm>
#include <cmath>

#include "engine/error.h"
#include "engine/real.h"
#include "engine/train/recipe.h"

namespace parrotlet::recipe {

bool is_small(const ModelConfig& base) {
    return Layout(base).count < 20'000'000;
}

std::vector<Trainable> trainables_for(const TrainOptions& options, const BaseModel& base, double tokens_learned) {
    const ModelConfig& model = base.config;
    check_size("rank", options.lora_rank.value_or(1), 1024);
    check_size("number of last layers", options.last_layers.value_or(1), model.layers);
    const std::optional<Method> method = options.method        ? options.method
                                         : options.lora_rank   ? Method::lora
                                         : options.last_layers ? std::optional(Method::last_layers)
                                                               : std::nullopt;
    if ((options.lora_rank && method != Method::lora) || (options.last_layers && method == Method::all_weights))
        fail("the method of fine-tuning contradicts the rank or the number of last layers");

    const size_t rank = tokens_learned < 1e6 ? 16 : tokens_learned < 1e7 ? 32 : 64;
    const Trainable lora{.layers = options.last_layers.value_or(0), .rank = options.lora_rank.value_or(rank)};
    const size_t quarter = (model.layers + 3) / 4;
    if (method == Method::lora) return {lora};
    if (method == Method::last_layers) return {{.layers = options.last_layers.value_or(quarter)}};
    if (method == Method::all_weights) return {{}};

    std::vector<Trainable> choices{lora, {.layers = quarter, .rank = rank}};
    const bool outgrows_an_adapter = tokens_learned > real(Layout(model).count) / 5 && !base.is_quantised;
    if (is_small(model) || outgrows_an_adapter) choices.insert(choices.begin(), Trainable{});
    return choices;
}

/// The forward pass, the gradient of the inputs and that of the weights are a third each.
double cost_share(const ModelConfig& model, Trainable trainable) {
    if (trainable.is_everything()) return 1;
    const double all = real(Layout(model).active);
    const double blocks =
        real(Layout(model, {.layers = trainable.layers != 0 ? trainable.layers : model.layers}).active);
    const double head = real(model.vocabulary * model.width);
    return (all + blocks + head + (trainable.rank > 0 ? blocks / 4 : blocks)) / (3 * all);
}

double useful_tokens_for(const RunSettings& settings) {
    const double tokens = real(settings.text.tokens);
    if (is_small(settings.model)) return most_passes * tokens;
    // A large model learns a style in a few passes. A few facts need more, and then cost little.
    constexpr double enough_for_facts = 20'000;
    return std::clamp(enough_for_facts, 4 * tokens, 10 * tokens);
}

size_t fine_tuning_batch_for(double tokens, size_t length) {
    constexpr double enough_steps = 200;
    return static_cast<size_t>(
        std::clamp(std::min(tokens / enough_steps, 4 * std::sqrt(tokens)) / real(length), 1.0, 256.0));
}

double fine_tuning_rate_for(const RunSettings& settings, size_t steps) {
    const double narrowness = 576 / real(settings.model.width);
    const double brevity = std::pow(100 / real(std::max<size_t>(steps, 100)), 0.25);
    if (settings.trainable.rank > 0)
        return (is_small(settings.model) ? 2e-3 : 6e-4) * std::sqrt(narrowness * 16 / real(settings.trainable.rank)) *
               brevity;
    if (is_small(settings.model)) return learning_rate_for(settings, steps) / 2;
    return (settings.trainable.is_everything() ? 5e-5 : 2e-4) * narrowness * brevity;
}

}  // namespace parrotlet::recipe
