#include "engine/train/recipe.h"

#include <algorithm>
#include <cmath>

#include "engine/real.h"

namespace parrotlet::recipe {
namespace {

size_t nearest_multiple(double value, size_t unit) {
    return std::max<size_t>(std::lround(value / real(unit)), 1) * unit;
}

size_t power_of_two_near(double value, double least, double most) {
    return size_t{1} << std::lround(std::log2(std::clamp(value, least, most)));
}

}  // namespace

ModelConfig model_for(double flops, size_t text_bytes, size_t memory_bytes) {
    const double by_time = 0.95e5 * std::sqrt(flops / 1e12);
    const double by_text = 16 * std::pow(real(text_bytes), 0.8);
    const double by_memory = real(memory_bytes) / 80;
    const double in_blocks = std::min({by_time, by_text, by_memory});

    // A block has 12 · width² parameters.
    constexpr double width_per_layer = 28;
    const double ideal = std::clamp(std::cbrt(in_blocks * width_per_layer / 12), 48.0, 2048.0);
    const double width = real(nearest_multiple(ideal, ideal < 64 ? 16 : ideal < 256 ? 32 : 64));
    // Few enough tokens for the head not to outweigh the blocks, and for each to be seen often.
    const double vocabulary = std::min(26 * width, 20 * std::cbrt(real(text_bytes)));
    return {.vocabulary = vocabulary < 720 ? nearest_multiple(std::max(vocabulary, 384.0), 128)
                                           : power_of_two_near(vocabulary, 1024, 32768),
            .layers = nearest_multiple(in_blocks / (12 * width * width), 1),
            .width = static_cast<size_t>(width),
            .context = power_of_two_near(std::min(width * width / 72, 1.3 * width), 32, 1024)};
}

size_t head_size_for(size_t width) {
    for (const size_t size : {width >= 256 ? 64 : 32, 32, 16}) {
        if (width % size == 0) return size;
    }
    for (size_t size = 62; size > 2; size -= 2) {
        if (width % size == 0) return size;
    }
    return width % 2 == 0 ? 2 : width;
}

double cost_of_a_token(const ModelConfig& model) {
    const double flops = 6 * real(Layout(model).active) + 7 * real(model.layers * model.query_width() * model.context);
    return flops * (1.1 + 60 / real(model.width));  // The other ops weigh more in a narrow model.
}

size_t batch_for(double affordable_tokens, double useful_tokens, size_t context) {
    // Where the text runs out before the time, steps are cheap, and more of them learn more.
    const double in_a_step = std::min(1.25 * std::sqrt(affordable_tokens), 0.5 * std::sqrt(useful_tokens));
    return power_of_two_near(in_a_step / real(context), 4, 512);
}

/// Muon's own work is about that of 2.5 · width tokens through all of the weights.
OptimizerKind optimizer_for(const RunSettings& settings) {
    const Layout layout(settings.model);
    return 2 * settings.tokens_per_step() * layout.active >= 5 * settings.model.width * layout.count
               ? OptimizerKind::muon
               : OptimizerKind::adamw;
}

double learning_rate_for(const RunSettings& settings, size_t steps) {
    const double narrowness = 64 / real(settings.model.width);
    const double brevity = std::pow(500 / real(std::max<size_t>(steps, 300)), 0.25);
    const double rate = settings.optimizer == OptimizerKind::muon ? 0.02 * std::sqrt(narrowness) : 0.008 * narrowness;
    return std::min(rate * brevity, 0.03);
}

Restraint restraint_for(const RunSettings& settings, size_t steps, double novelty) {
    const double passes = settings.passes_after(steps);
    // One for each doubling past two passes, unless the text is so regular that it has nothing to memorise.
    const double repetition = std::log2(std::clamp(passes / 2, 1.0, 32.0)) * std::min(novelty / usual_novelty, 1.0);
    // Decay makes the weights forget about this many times in a run.
    const double lifetimes = 2 + 3 * repetition;
    return {
        .weight_decay = std::min(lifetimes / (settings.learning_rate * real(steps)), 1.0),
        .dropout = 0.08 * std::max(repetition - 3, 0.0),
        .label_smoothing = 0.018 * repetition,
        .bpe_dropout = settings.tokenizer == TokenizerKind::bpe ? std::min(0.03 * repetition * repetition, 0.5) : 0};
}

double novelty_of(TokenSpan text) {
    // Counted by hash, up to two. The beginning of a long text stands for it.
    constexpr unsigned bits = 23;
    text = text.first(std::min<size_t>(text.size(), 2 << 20));
    std::vector<std::uint8_t> counts(size_t{1} << bits);
    for (size_t at = 1; at < text.size(); ++at) {
        std::uint8_t& count = counts[key_of({text[at - 1], text[at]}) * 0x9e3779b97f4a7c15U >> (64 - bits)];
        if (count < 2) ++count;
    }
    return real(static_cast<size_t>(std::ranges::count(counts, 1))) / real(text.size());
}

}  // namespace parrotlet::recipe
