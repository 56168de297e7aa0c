#include "engine/train/planner.h"

#include <cmath>

#include "engine/error.h"
#include "engine/formats/hf_config.h"
#include "engine/real.h"
#include "engine/sample/decoder.h"
#include "engine/train/recipe.h"
#include "engine/train/trainer.h"
#include "gpu/memory_meter.h"
#include "system/machine.h"

namespace parrotlet {
namespace {

constexpr double default_minutes = 1;

double flops_of_run(const Duration& duration, size_t text_bytes, double flops_per_second) {
    constexpr double usual_step = 1e10;  // 2,048 tokens through half a million parameters.
    if (duration.steps) return real(*duration.steps) * usual_step;
    constexpr double bytes_read_a_second = 4e7;
    constexpr double share_for_steps = 0.9;
    const double seconds = duration.minutes.value_or(default_minutes) * 60;
    return std::max(seconds - real(text_bytes) / bytes_read_a_second, seconds / 4) * share_for_steps * flops_per_second;
}

ModelConfig choose_model(const TrainOptions& options, const ModelConfig& proposed) {
    const bool from_file = !options.config_file.empty();
    ModelConfig model = from_file ? read_hf_config(options.config_file) : proposed;
    model.architecture = options.architecture.value_or(model.architecture);
    model.layers = options.layers.value_or(model.layers);
    model.width = options.width.value_or(model.width);
    if (!from_file && !options.width && options.heads > 0U)
        model.width = gpu::round_up(model.width, 2 * *options.heads);
    model.context = options.context.value_or(model.context);
    model.vocabulary = options.vocabulary.value_or(model.vocabulary);
    if (!from_file || options.width) {
        model.inner_width = model.has_gate() ? gpu::round_up(model.width * 8 / 3, 16) : 4 * model.width;
    }
    if (!from_file || options.width || options.heads) {
        model.heads = model.kv_heads = options.heads.value_or(model.width / recipe::head_size_for(model.width));
        if (model.heads == 0 || model.width % model.heads != 0) {
            fail("a width of {} cannot be divided evenly among {} heads", model.width, model.heads);
        }
        model.head_size = model.width / model.heads;
    }
    validate(model);
    return model;
}

void check_range(std::string_view name, std::optional<double> value, double least, double most) {
    if (value && (std::isnan(*value) || *value < least || *value > most))
        fail("the {} must be from {} to {}, not {}", name, least, most, *value);
}

std::string amount(size_t bytes) {
    return bytes < 1'000'000'000 ? fmt::format("{:.1f} MB", real(bytes) / 1e6)
                                 : fmt::format("{:.2f} GB", real(bytes) / 1e9);
}

/// With what validation and the samples take.
size_t training_bytes(const RunSettings& settings, const gpu::DeviceInfo& device) {
    gpu::MemoryMeter meter(device);
    const Model model(meter, settings.model, data_type_of(settings.precision));
    const Trainer trainer(model, settings);
    const LossProgram validation(model, {.micro_batch = settings.micro_batch, .streams = settings.streams},
                                 settings.model.context);
    const Decoder decoder(model);
    if (meter.largest_buffer() > device.largest_buffer) {
        fail(
            "this model is too large for {}: it needs {} in one piece, and the driver allows {}. Choose "
            "fewer layers or a smaller width",
            device.name, amount(meter.largest_buffer()), amount(device.largest_buffer));
    }
    return meter.bytes();
}

size_t usable_bytes(const gpu::DeviceInfo& device) {
    // The rest of the host's memory is for checkpoints on their way to disk, and for other programs. The rest of a
    // card's is for the kernels' working space, and the driver.
    const size_t budget = device.memory_bytes - device.withheld_bytes;
    if (device.kind == gpu::DeviceKind::cpu) return budget / 10 * 7;
    const size_t on_card = budget / 100 * 88;
    return device.kind == gpu::DeviceKind::discrete_gpu ? on_card : std::min(on_card, system::memory_bytes() / 10 * 7);
}

}  // namespace

void validate(const Duration& duration) {
    if (duration.steps && duration.minutes) fail("give a number of steps or of minutes, not both");
    if (duration.steps) check_size("number of steps", *duration.steps, 1'000'000'000);
    check_range("number of minutes", duration.minutes, 0.001, 1'000'000);
}

bool has_precision(const gpu::DeviceInfo& device, Precision precision) {
    return (precision != Precision::f16 || device.f16) && (precision != Precision::bf16 || device.bf16);
}

Precision precision_on(const gpu::DeviceInfo& device, Precision wanted) {
    if (wanted == Precision::automatic)
        return device.f16 ? Precision::f16 : device.bf16 ? Precision::bf16 : Precision::f32;
    if (!has_precision(device, wanted)) {
        fail("{} does not compute in {}; choose the precision auto or f32", device.name, name_of(wanted));
    }
    return wanted;
}

Precision precision_for_use(const gpu::DeviceInfo& device, Precision wanted) {
    return wanted == Precision::automatic && device.bf16 ? Precision::f32 : precision_on(device, wanted);
}

size_t fit_to_device(RunSettings& settings, const gpu::DeviceInfo& device) {
    settings.kernels = device.kind != gpu::DeviceKind::cpu ? device.features() : std::vector<std::string>();
    const size_t available = usable_bytes(device);
    const size_t given = settings.micro_batch;
    size_t bytes = 0;
    // Recomputing costs a third more arithmetic, so it comes only when the smallest micro-batch is too large.
    for (const bool recomputes : {false, true}) {
        settings.recomputes = recomputes;
        for (size_t largest = given;; largest = settings.micro_batch / 2) {
            const Split split = split_batch(settings.batch, settings.model, device, largest);
            settings.micro_batch = split.micro_batch;
            settings.streams = split.streams;
            bytes = training_bytes(settings, device);
            if (bytes <= available) return bytes;
            if (given != 0 || settings.micro_batch == 1) break;
        }
    }
    fail("this model is too large for {}: training it takes {} of memory, and {} can be used. Choose {}", device.name,
         amount(bytes), amount(available),
         settings.micro_batch > 1 ? "a smaller micro-batch" : "fewer layers, a smaller width or a shorter context");
}

Planner::Planner(TrainOptions options, size_t text_bytes, gpu::DeviceInfo device, double flops_per_second)
    : options_(std::move(options)),
      text_bytes_(text_bytes),
      device_(std::move(device)),
      flops_(flops_of_run(options_.duration, text_bytes, flops_per_second)) {
    validate(options_.duration);
    check_size("batch", options_.batch.value_or(1), 1 << 16);
    check_size("micro-batch", options_.micro_batch.value_or(1), 1 << 16);
    check_range("learning rate", options_.learning_rate, 1e-9, 10);
    check_range("weight decay", options_.weight_decay, 0, 10);
    check_range("dropout", options_.dropout, 0, 0.95);
    check_range("label smoothing", options_.label_smoothing, 0, 0.95);
    check_range("BPE dropout", options_.bpe_dropout, 0, 1);
    options_.precision = precision_on(device_, options_.precision);
    model_ = choose_model(options_, recipe::model_for(flops_, text_bytes, device_.memory_bytes));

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

Plan Planner::plan(size_t vocabulary, size_t tokens, double novelty) const {
    RunSettings settings{.model = model_,
                         .tokenizer = tokenizer_,
                         .text = {.bytes = text_bytes_, .tokens = tokens},
                         .micro_batch = options_.micro_batch.value_or(0),
                         .precision = options_.precision,
                         .seed = options_.seed,
                         .save_every = options_.save_every};
    ModelConfig& model = settings.model;
    model.vocabulary = vocabulary;
    model.context = std::min(model.context, tokens - 1);
    settings.parameters = Layout(model).count;

    const double affordable_tokens = flops_ / recipe::cost_of_a_token(model, settings.parameters);
    const double useful_tokens = recipe::most_passes * real(tokens);
    size_t batch = recipe::batch_for(affordable_tokens, useful_tokens, model.context);
    // An equal share for each thread, unless the plan is to be the same on every machine.
    if (!options_.duration.steps && 2 * batch > device_.threads) batch = gpu::round_up(batch, device_.threads);
    settings.batch = options_.batch.value_or(batch);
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
        plan.end = {.step = std::max(steps_for(useful_tokens), fewest_steps_before_ending),
                    .seconds = options_.duration.minutes.value_or(default_minutes) * 60};
        plan.expected_steps = std::min(plan.end.step, steps_for(affordable_tokens));
    }

    settings.optimizer = options_.optimizer.value_or(recipe::optimizer_for(settings));
    settings.learning_rate = options_.learning_rate.value_or(recipe::learning_rate_for(settings, plan.expected_steps));
    const recipe::Restraint restraint = recipe::restraint_for(settings, plan.expected_steps, novelty);
    settings.weight_decay = options_.weight_decay.value_or(restraint.weight_decay);
    settings.dropout = options_.dropout.value_or(restraint.dropout);
    settings.label_smoothing = options_.label_smoothing.value_or(restraint.label_smoothing);
    settings.infill = options_.infill;
    if (settings.infill && settings.model.context < 16) fail("filling gaps needs a context of at least 16 tokens");
    settings.bpe_dropout = options_.bpe_dropout.value_or(restraint.bpe_dropout);
    plan.memory_bytes = fit_to_device(settings, device_);
    plan.settings = settings;
    return plan;
}

Plan Planner::estimate() const {
    const bool characters = tokenizer_ == TokenizerKind::characters;
    const double bytes_per_token = characters ? 1 : std::max(1.0, std::log2(real(model_.vocabulary) / 32) / 2);
    return plan(characters ? Tokenizer::base_size : model_.vocabulary,
                static_cast<size_t>(real(text_bytes_) / bytes_per_token) + 2, recipe::usual_novelty);
}

}  // namespace parrotlet
