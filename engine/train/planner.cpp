#include "engine/train/planner.h"

#include <cmath>

#include "engine/data/corpus.h"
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

double flops_of_run(const Duration& duration, size_t text_bytes, double flops_per_second) {
    constexpr double usual_step = 1e10;  // 2,048 tokens through half a million parameters.
    if (duration.steps) return real(*duration.steps) * usual_step;
    constexpr double bytes_read_a_second = 4e7;
    constexpr double share_for_steps = 0.9;
    const double seconds = duration.seconds();
    return std::max(seconds - real(text_bytes) / bytes_read_a_second, seconds / 4) * share_for_steps * flops_per_second;
}

/// After the architecture and the context.
void choose_experts(const TrainOptions& options, ModelConfig& model) {
    if (options.experts || options.active_experts || options.window) {
        if (options.architecture && !model.has_experts())
            fail("{} has neither experts nor a window; gpt_oss has", name_of(model.architecture));
        model.architecture = Architecture::gpt_oss;
    }
    const auto choose = [&](size_t& size, std::optional<size_t> given, size_t usual) {
        size = model.has_experts() ? given.value_or(size != 0 ? size : usual) : 0;
    };
    choose(model.experts, options.experts, 8);
    choose(model.active_experts, options.active_experts, std::min<size_t>(model.experts, 2));
    choose(model.window, options.window, std::clamp<size_t>(model.context / 2, 1, 128));
}

/// A token's experts together are as wide as one dense layer.
size_t inner_width_for(const ModelConfig& model) {
    if (!model.has_gate()) return 4 * model.width;
    return gpu::round_up(gpu::divide_up(model.width * 8 / 3, std::max<size_t>(model.active_experts, 1)),
                         model.has_experts() ? 32 : 16);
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
    choose_experts(options, model);
    if (!from_file || options.width) model.inner_width = inner_width_for(model);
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

/// A model that exists has its shape and its tokenizer already.
void check_suits_fine_tuning(const TrainOptions& options, const BaseModel& base) {
    if (base.config.is_genai()) fail("a GenAI model cannot be fine-tuned");
    const std::initializer_list<std::pair<const char*, bool>> fixed{
        {"a config file", !options.config_file.empty()},
        {"the architecture", options.architecture.has_value()},
        {"the number of layers", options.layers.has_value()},
        {"the width", options.width.has_value()},
        {"the number of heads", options.heads.has_value()},
        {"the experts", options.experts || options.active_experts},
        {"the window", options.window.has_value()},
        {"the tokenizer", options.tokenizer.has_value()},
        {"the vocabulary", options.vocabulary.has_value()},
        {"BPE dropout", options.bpe_dropout > 0.0},
        {"filling gaps", options.infill}};
    for (const auto& [name, is_given] : fixed) {
        if (is_given)
            fail("{} cannot be chosen when fine-tuning, since {} has its own shape and tokens", name, base.name);
    }
    check_size("context", options.context.value_or(1), base.config.has_rope() ? 1 << 20 : base.config.context);
}

std::string amount(size_t bytes) {
    return bytes < 1'000'000'000 ? fmt::format("{:.1f} MB", real(bytes) / 1e6)
                                 : fmt::format("{:.2f} GB", real(bytes) / 1e9);
}

/// With what validation and the samples take.
size_t training_bytes(const RunSettings& settings, const gpu::DeviceInfo& device) {
    gpu::MemoryMeter meter(device), uncounted;
    NamedSlabs stand_ins;
    for (const Parameter& parameter : Layout(settings.model).parameters)
        stand_ins[parameter.name] = {uncounted.allocate(parameter.rows, parameter.columns)};
    const Model model(meter, settings.model, data_type_of(settings.precision), settings.trainable, stand_ins);
    const Trainer trainer(model, settings);
    const LossProgram validation(model, {.micro_batch = settings.micro_batch, .streams = settings.streams},
                                 {.length = settings.length()});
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

void validate(const TrainOptions& options) {
    validate(options.duration);
    check_size("batch", options.batch.value_or(1), 1 << 16);
    check_size("micro-batch", options.micro_batch.value_or(1), 1 << 16);
    check_range("learning rate", options.learning_rate, 1e-9, 10);
    check_range("weight decay", options.weight_decay, 0, 10);
    check_range("dropout", options.dropout, 0, 0.95);
    check_range("label smoothing", options.label_smoothing, 0, 0.95);
    check_range("weight of the balancing loss", options.balance, 0, 10);
    check_range("BPE dropout", options.bpe_dropout, 0, 1);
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

size_t fit_to_device(RunSettings& settings, const gpu::DeviceInfo& device, size_t base_bytes) {
    settings.kernels = device.kind != gpu::DeviceKind::cpu ? device.features() : std::vector<std::string>();
    const size_t available = usable_bytes(device);
    const size_t given = settings.micro_batch;
    size_t bytes = 0;
    // Recomputing costs a third more arithmetic, so it comes only when the smallest micro-batch is too large.
    for (const bool recomputes : {false, true}) {
        settings.recomputes = recomputes;
        for (size_t largest = given;; largest = settings.micro_batch / 2) {
            const Split split = split_batch(settings.batch, settings.length(), settings.model, device, largest);
            settings.micro_batch = split.micro_batch;
            settings.streams = split.streams;
            bytes = training_bytes(settings, device) + (settings.trainable.is_everything() ? 0 : base_bytes);
            if (bytes <= available) return bytes;
            if (given != 0 || settings.micro_batch == 1) break;
        }
    }
    fail("this model is too large for {}: training it takes {} of memory, and {} can be used. Choose {}", device.name,
         amount(bytes), amount(available),
         settings.micro_batch > 1    ? "a smaller micro-batch"
         : settings.is_fine_tuning() ? "LoRA, fewer last layers or a shorter context"
                                     : "fewer layers, a smaller width or a shorter context");
}

Planner::Planner(TrainOptions options, size_t text_bytes, bool holds_out, gpu::DeviceInfo device,
                 double flops_per_second, std::optional<BaseModel> base)
    : options_(std::move(options)),
      base_(std::move(base)),
      device_(std::move(device)),
      flops_(flops_of_run(options_.duration, text_bytes, flops_per_second)),
      text_bytes_(text_bytes - (holds_out ? validation_bytes(text_bytes, most_validation_bytes()) : 0)),
      precision_(precision_on(device_, options_.precision)) {
    constexpr size_t shortest_text = 10;
    if (holds_out && text_bytes < shortest_text)
        fail("the text is too short to learn from: it has fewer than {} bytes", shortest_text);
    validate(options_);
    if (base_) {
        check_suits_fine_tuning(options_, *base_);
        model_ = base_->config;
        // The settings cannot store such a list. The run reads it from its own copy of the model.
        if (model_.rope_scaling.kind == RopeScaling::Kind::listed) model_.rope_scaling = {};
    } else {
        choose_new_model();
    }
}

size_t Planner::most_validation_bytes() const {
    constexpr double steady = 256'000, fewest = 8000;
    if (!base_) return steady;
    // A hundredth of the run for each test, at two operations a parameter and four bytes a token.
    return static_cast<size_t>(std::clamp(flops_ / 50 / real(Layout(base_->config).count), fewest, steady));
}

void Planner::choose_new_model() {
    if (options_.method || options_.lora_rank || options_.last_layers)
        fail("LoRA and the other methods of fine-tuning need a model to start from (--from)");
    model_ = choose_model(options_, recipe::model_for(flops_, text_bytes_, device_.memory_bytes));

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

size_t Planner::length_for(const TextSize& text) const {
    const bool is_given = options_.context || !options_.config_file.empty();
    const size_t usual = options_.context.value_or(base_ ? std::min<size_t>(model_.context, 512) : model_.context);
    if (text.conversations == 0) return std::min(usual, text.tokens - 1);
    if (is_given) return usual;
    // Nearly every conversation fits whole, with the room that a chat leaves for a reply.
    const size_t most = model_.has_rope() || !base_ ? 2048 : model_.context;
    return std::min(std::max(gpu::round_up(text.long_conversation * 4 / 3, 32), std::min<size_t>(usual, 256)), most);
}

Plan Planner::plan(size_t vocabulary, const TextSize& text, double novelty) const {
    RunSettings settings{.model = model_,
                         .tokenizer = tokenizer_,
                         .text = text,
                         .micro_batch = options_.micro_batch.value_or(0),
                         .infill = options_.infill,
                         .precision = precision_,
                         .seed = options_.seed,
                         .save_every = options_.save_every};
    if (settings.converses() && (options_.infill || options_.bpe_dropout > 0.0))
        fail("filling gaps and BPE dropout are for plain text, and this has conversations");
    ModelConfig& model = settings.model;
    const size_t length = length_for(text);
    if (!base_) {
        model.vocabulary = vocabulary;
        model.context = length;
        settings.parameters = Layout(model).count;
        return complete(settings, novelty);
    }
    settings.origin = {.name = base_->name, .is_exact = options_.precision == Precision::f32};
    settings.parameters = Layout(model).count;
    settings.sequence = length;
    model.context = std::max(model.context, length);
    const double affordable = options_.duration.steps
                                  ? real(*options_.duration.steps * options_.batch.value_or(1) * length)
                                  : flops_ / (4 * real(Layout(model).active));
    const std::vector<Trainable> choices =
        recipe::trainables_for(options_, *base_, std::min(real(text.tokens - text.given), affordable));
    for (size_t index = 0;; ++index) {
        settings.trainable = choices[index];
        try {
            return complete(settings, novelty);
        } catch (const std::runtime_error&) {
            if (index + 1 == choices.size()) throw;
        }
    }
}

Plan Planner::complete(RunSettings settings, double novelty) const {
    ModelConfig seen = settings.model;
    seen.context = settings.length();
    const double affordable_tokens =
        flops_ / (recipe::cost_of_a_token(seen) * recipe::cost_share(seen, settings.trainable));
    const double useful_tokens =
        base_ ? recipe::useful_tokens_for(settings) : recipe::most_passes * real(settings.text.tokens);
    const bool is_delicate = base_ && (!recipe::is_small(settings.model) || settings.trainable.rank > 0);
    size_t batch = is_delicate ? recipe::fine_tuning_batch_for(std::min(affordable_tokens, useful_tokens), seen.context)
                               : recipe::batch_for(affordable_tokens, useful_tokens, seen.context);
    // An equal share for each thread, unless the plan is to be the same on every machine.
    if (!options_.duration.steps && !is_delicate && 2 * batch > device_.threads)
        batch = gpu::round_up(batch, device_.threads);
    settings.batch = options_.batch.value_or(batch);
    constexpr size_t most_tokens_in_a_step = 1 << 24;
    check_size("batch times the context", settings.tokens_per_step(), most_tokens_in_a_step);

    const auto steps_for = [&](double count) {
        return static_cast<size_t>(count / real(settings.tokens_per_step())) + 1;
    };
    const size_t fewest_steps_before_ending = is_delicate ? 60 : 200;
    Plan plan;
    if (options_.duration.steps) {
        plan.expected_steps = plan.end.step = *options_.duration.steps;
    } else {
        plan.end = {.step = std::max(steps_for(useful_tokens), fewest_steps_before_ending),
                    .seconds = options_.duration.seconds()};
        plan.expected_steps = std::min(plan.end.step, steps_for(affordable_tokens));
    }

    settings.optimizer =
        options_.optimizer.value_or(is_delicate ? OptimizerKind::adamw : recipe::optimizer_for(settings));
    settings.learning_rate = options_.learning_rate.value_or(
        (base_ ? recipe::fine_tuning_rate_for : recipe::learning_rate_for)(settings, plan.expected_steps));
    // Decay would make a model forget what it came with.
    const recipe::Restraint restraint =
        base_ ? recipe::Restraint{} : recipe::restraint_for(settings, plan.expected_steps, novelty);
    settings.weight_decay = options_.weight_decay.value_or(restraint.weight_decay);
    settings.dropout = options_.dropout.value_or(restraint.dropout);
    settings.label_smoothing = options_.label_smoothing.value_or(restraint.label_smoothing);
    // Adapters leave the routers as they are.
    if (seen.has_experts())
        settings.balance = options_.balance.value_or(settings.trainable.rank > 0 ? 0 : recipe::usual_balance);

    if (settings.infill && settings.model.context < 16) fail("filling gaps needs a context of at least 16 tokens");
    settings.bpe_dropout = options_.bpe_dropout.value_or(settings.converses() ? 0 : restraint.bpe_dropout);
    plan.memory_bytes = fit_to_device(settings, device_, base_ ? base_->bytes : 0);
    plan.settings = settings;
    return plan;
}

}  // namespace parrotlet
