#include "engine/train/planner.h"

#include <bit>
#include <cmath>

#include "engine/error.h"
#include "engine/formats/hf_config.h"
#include "engine/train/trainer.h"
#include "gpu/memory_meter.h"

namespace parrotlet {
namespace {

constexpr double default_minutes = 1;
/// Past this many passes a model only memorises, so a timed run ends there.
constexpr double most_passes = 30;

double real(size_t value) {
    return static_cast<double>(value);
}
size_t nearest_multiple(double value, size_t unit) {
    return std::max<size_t>(std::lround(value / real(unit)), 1) * unit;
}
size_t nearest_power_of_two(double value) {
    return size_t{1} << std::lround(std::log2(std::max(value, 1.0)));
}

double flops_of_run(const TrainOptions& options, double flops_per_second) {
    constexpr double usual_step = 7e9;          // 2,048 tokens through half a million parameters.
    constexpr double share_of_a_matmul = 0.65;  // What training reaches, with the ops around the matmuls.
    if (options.duration.steps) return real(*options.duration.steps) * usual_step;
    return options.duration.minutes.value_or(default_minutes) * 60 * flops_per_second * share_of_a_matmul;
}

double flops_per_token(const RunSettings& settings) {
    const ModelConfig& model = settings.model;
    return 6 * real(settings.parameters) + 7 * real(model.layers * model.query_width() * model.context);
}

size_t head_size_for(size_t width) {
    for (size_t size = width > 256 ? 64 : 32; size > 2; size -= 2) {
        if (width % size == 0) return size;
    }
    return width % 2 == 0 ? 2 : width;
}

/// The model that learns most from this much arithmetic, unless the text is too small to feed it.
ModelConfig default_model(double flops, size_t text_bytes) {
    const double block_parameters = std::min(9e4 * std::pow(flops / 1e12, 0.6), 0.7 * real(text_bytes));
    constexpr double width_per_layer = 30;
    const double ideal_width = std::clamp(std::cbrt(block_parameters * width_per_layer / 12), 48.0, 2048.0);
    const size_t width = nearest_multiple(ideal_width, ideal_width < 64 ? 16 : ideal_width < 256 ? 32 : 64);
    return {.vocabulary = std::clamp<size_t>(
                nearest_power_of_two(std::min(std::sqrt(real(text_bytes)), 24 * real(width))), 384, 32768),
            .layers = nearest_multiple(block_parameters / (12 * real(width * width)), 1),
            .width = width,
            .context = std::clamp<size_t>(nearest_power_of_two(real(width) * 0.94), 32, 1024)};
}

ModelConfig choose_model(const TrainOptions& options, double flops, size_t text_bytes) {
    const bool from_file = !options.config_file.empty();
    ModelConfig model = from_file ? read_hf_config(options.config_file) : default_model(flops, text_bytes);
    model.architecture = options.architecture.value_or(model.architecture);
    model.layers = options.layers.value_or(model.layers);
    model.width = options.width.value_or(model.width);
    model.context = options.context.value_or(model.context);
    model.vocabulary = options.vocabulary.value_or(model.vocabulary);
    if (!from_file || options.width) {
        model.inner_width = model.has_gate() ? gpu::round_up(model.width * 8 / 3, 16) : 4 * model.width;
    }
    if (!from_file || options.width || options.heads) {
        model.heads = model.kv_heads = options.heads.value_or(model.width / head_size_for(model.width));
        if (model.heads == 0 || model.width % model.heads != 0) {
            fail("a width of {} cannot be divided evenly among {} heads", model.width, model.heads);
        }
        model.head_size = model.width / model.heads;
    }
    validate(model);
    return model;
}

void check_range(std::string_view name, std::optional<double> value, double least, double most) {
    if (value && !(*value >= least && *value <= most))
        fail("the {} must be from {} to {}, not {}", name, least, most, *value);
}

size_t training_bytes(const RunSettings& settings) {
    gpu::MemoryMeter meter;
    const Model model(meter, settings.model, data_type_of(settings.precision));
    const Trainer trainer(model, settings);
    return meter.bytes();
}

}  // namespace

void validate(const Duration& duration) {
    if (duration.steps && duration.minutes) fail("give a number of steps or of minutes, not both");
    if (duration.steps) check_size("number of steps", *duration.steps, 1'000'000'000);
    check_range("number of minutes", duration.minutes, 0.001, 1'000'000);
}

Precision precision_on(const gpu::DeviceInfo& device, Precision wanted) {
    if (wanted == Precision::automatic) return device.f16 ? Precision::f16 : Precision::f32;
    if (wanted == Precision::bf16)
        fail("Parrotlet has no bf16 kernels for {}; choose the precision auto or f32", device.name);
    if (wanted == Precision::f16 && !device.f16)
        fail("{} does not compute in f16; choose the precision auto or f32", device.name);
    return wanted;
}

size_t fit_to_device(RunSettings& settings, const gpu::DeviceInfo& device) {
    // The rest is for validation, samples, checkpoints on their way to disk, and other programs.
    const size_t available = device.memory_bytes / 10 * 7;
    const bool is_given = settings.micro_batch != 0;
    // A processor is fastest while the activations fit its cache; a GPU needs many tokens to be busy.
    const size_t tokens_at_once = device.kind == gpu::DeviceKind::cpu ? 2048 : 16384;
    size_t largest = is_given ? settings.micro_batch : std::max<size_t>(tokens_at_once / settings.model.context, 1);
    for (;; largest = settings.micro_batch / 2) {
        settings.micro_batch = gpu::divide_up(settings.batch, gpu::divide_up(settings.batch, largest));
        const size_t bytes = training_bytes(settings);
        if (bytes <= available) return bytes;
        if (is_given || settings.micro_batch == 1) {
            fail(
                "this model is too large for {}: training it takes {:.1f} GB of memory, and {:.1f} GB can be used. "
                "Choose fewer layers, a smaller width or a shorter context",
                device.name, real(bytes) / 1e9, real(available) / 1e9);
        }
    }
}

Planner::Planner(TrainOptions options, size_t text_bytes, gpu::DeviceInfo device, double flops_per_second)
    : options_(std::move(options)),
      text_bytes_(text_bytes),
      device_(std::move(device)),
      flops_(flops_of_run(options_, flops_per_second)) {
    validate(options_.duration);
    check_size("batch", options_.batch.value_or(1), 1 << 16);
    check_size("micro-batch", options_.micro_batch.value_or(1), 1 << 16);
    check_range("learning rate", options_.learning_rate, 1e-9, 10);
    check_range("weight decay", options_.weight_decay, 0, 10);
    check_range("dropout", options_.dropout, 0, 0.95);
    options_.precision = precision_on(device_, options_.precision);
    model_ = choose_model(options_, flops_, text_bytes);

    // A config.json with a vocabulary smaller than the bytes was written for characters.
    const bool too_few_for_bytes = model_.vocabulary < Tokenizer::base_size;
    if (too_few_for_bytes && options_.vocabulary) {
        fail("the vocabulary must have at least {} tokens: the 256 bytes and the control tokens", Tokenizer::base_size);
    }
    tokenizer_ = options_.tokenizer.value_or(too_few_for_bytes ? TokenizerKind::characters : TokenizerKind::bpe);
    constexpr size_t room_for_any_script = 16384;
    if (tokenizer_ == TokenizerKind::characters) model_.vocabulary = options_.vocabulary.value_or(room_for_any_script);
    model_.vocabulary = std::max(model_.vocabulary, Tokenizer::base_size);
}

Plan Planner::plan(size_t vocabulary, size_t tokens) const {
    RunSettings settings{.model = model_,
                         .tokenizer = tokenizer_,
                         .text = {.bytes = text_bytes_, .tokens = tokens},
                         .micro_batch = options_.micro_batch.value_or(0),
                         .weight_decay = options_.weight_decay.value_or(0.1),
                         .precision = options_.precision,
                         .seed = options_.seed,
                         .save_every = options_.save_every};
    ModelConfig& model = settings.model;
    model.vocabulary = vocabulary;
    model.context = std::min(model.context, tokens - 1);
    settings.parameters = Layout(model).count;

    // Both the batch and the number of steps grow with the square root of the tokens.
    const double affordable_tokens = flops_ / flops_per_token(settings);
    const double planned_tokens = std::min(affordable_tokens, most_passes * real(tokens));
    const size_t ideal_batch = nearest_power_of_two(0.8 * std::sqrt(planned_tokens) / real(model.context));
    settings.batch = options_.batch.value_or(std::clamp<size_t>(ideal_batch, 4, 256));
    constexpr size_t most_tokens_in_a_step = 1 << 24;
    check_size("batch times the context", settings.tokens_per_step(), most_tokens_in_a_step);

    const auto steps_for = [&](double count) {
        return static_cast<size_t>(count / real(settings.tokens_per_step())) + 1;
    };
    constexpr size_t fewest_steps_before_ending = 200;
    Plan plan;
    if (options_.duration.steps) {
        plan.expected_steps = plan.end.step = *options_.duration.steps;
    } else {
        plan.end = {.step = std::max(steps_for(most_passes * real(tokens)), fewest_steps_before_ending),
                    .seconds = options_.duration.minutes.value_or(default_minutes) * 60};
        plan.expected_steps = std::min(plan.end.step, steps_for(affordable_tokens));
    }

    settings.learning_rate =
        options_.learning_rate.value_or(std::min(0.02, 0.012 * std::pow(64 / real(model.width), 1.2)));
    const double passes = settings.passes_after(plan.expected_steps);
    settings.dropout = options_.dropout.value_or(passes < 6 ? 0 : passes < 12 ? 0.05 : passes < 24 ? 0.1 : 0.2);
    plan.memory_bytes = fit_to_device(settings, device_);
    plan.settings = settings;
    return plan;
}

Plan Planner::estimate() const {
    const bool characters = tokenizer_ == TokenizerKind::characters;
    const double bytes_per_token = characters ? 1 : std::max(1.0, std::log2(real(model_.vocabulary) / 32) / 2);
    return plan(characters ? Tokenizer::base_size : model_.vocabulary,
                static_cast<size_t>(real(text_bytes_) / bytes_per_token) + 2);
}

}  // namespace parrotlet
