#include "engine/jobs/repetition.h"

#include <fmt/format.h>

#include "engine/formats/export_texts.h"

namespace parrotlet {
namespace {

Duration duration_of(const Run& run, Moment start) {
    const Moment end = run.schedule.end;
    if (!run.schedule.is_timed()) return {.steps = end.step - start.step};
    return {.minutes = std::max(std::round((end.seconds - start.seconds) / 0.6), 1.0) / 100};
}

void describe_model(const RunSettings& settings, TrainOptions& options) {
    const ModelConfig& model = settings.model;
    options.architecture = model.architecture;
    options.layers = model.layers;
    // With these, a config file's sizes of the heads and of the feed-forward layers would be chosen anew.
    const bool is_the_file_s = !options.config_file.empty();
    if (!is_the_file_s) options.width = model.width;
    if (!is_the_file_s) options.heads = model.heads;
    if (model.has_experts()) {
        options.experts = model.experts;
        options.active_experts = model.active_experts;
        options.window = model.window;
    }
    constexpr size_t gap_tokens = 3;
    options.tokenizer = settings.tokenizer;
    options.vocabulary = model.vocabulary - (settings.infill ? gap_tokens : 0);
    options.infill = settings.infill;
    options.bpe_dropout = settings.bpe_dropout;
}

class Command {
public:
    Command(const std::string& verb, bool is_exact) : line("parrotlet-cli " + verb), is_exact_(is_exact) {}

    void add(const std::string& word) { line += ' ' + for_the_shell(word); }
    /// Unless it is absent or empty.
    template <class Value>
    void add(const char* option, const Value& value) {
        if constexpr (requires { value.has_value(); }) {
            if (value) add(option, *value);
        } else if (const std::string word = fmt::to_string(value); !word.empty()) {
            line += fmt::format(" {}{}{}", option, word.starts_with('-') ? '=' : ' ', for_the_shell(word));
        }
    }
    void add_rate(const char* option, std::optional<double> rate) {
        if (rate) add(option, is_exact_ ? fmt::to_string(*rate) : fmt::format("{:.4g}", *rate));
    }

    std::string line;

private:
    bool is_exact_;
};

void add_text(Command& command, const request::Train& request) {
    const TextSource& text = request.text;
    for (const std::filesystem::path& file : text.files) command.add(file.string());
    if (text.sample != BuiltIn::none)
        command.add(text.sample == BuiltIn::stories ? "--sample" : "--sample-conversations");
    if (text.empty()) command.add("FILE");
    command.add("--encoding", text.encoding);
    command.add("--columns", fmt::format("{}", fmt::join(text.columns, ",")));
    command.add("--val", request.validation_file.string());
}

void add_model(Command& command, const request::Train& request) {
    const TrainOptions& options = request.options;
    command.add("--from", request.base);
    if (options.method == Method::all_weights) command.add("--method", "all");
    command.add("--lora", options.lora_rank);
    command.add("--last-layers", options.last_layers);
    command.add("--config", options.config_file.string());
    // Some architectures can come only from a config file.
    if (options.architecture && architectures().contains(name_of(*options.architecture)))
        command.add("--arch", name_of(*options.architecture));
    command.add("--layers", options.layers);
    command.add("--width", options.width);
    command.add("--heads", options.heads);
    command.add("--experts", options.experts);
    command.add("--active-experts", options.active_experts);
    command.add("--window", options.window);
    if (options.tokenizer) command.add("--tokenizer", options.tokenizer == TokenizerKind::bpe ? "bpe" : "char");
    command.add("--vocab", options.vocabulary);
    if (options.infill) command.add("--infill");
    command.add("--context", options.context);
    command.add("--batch", options.batch);
    command.add_rate("--bpe-dropout", options.bpe_dropout);
    command.add_rate("--balance", options.balance);
    if (options.precision != Precision::automatic) command.add("--precision", name_of(options.precision));
    if (options.save_every != 0) command.add("--save-every", options.save_every);
}

}  // namespace

request::Train request_to_repeat(const Run& run) {
    const RunSettings& settings = run.settings;
    TrainOptions options{.duration = duration_of(run, {}),
                         .config_file = run.source.config_file,
                         .context = settings.length(),
                         .batch = settings.batch,
                         .optimizer = settings.optimizer,
                         .learning_rate = settings.learning_rate,
                         .weight_decay = settings.weight_decay,
                         .dropout = settings.dropout,
                         .label_smoothing = settings.label_smoothing,
                         .seed = settings.seed,
                         .save_every = settings.save_every};
    if (settings.model.has_experts()) options.balance = settings.balance;
    if (settings.is_fine_tuning() ? settings.origin.is_exact : settings.precision == Precision::f32)
        options.precision = Precision::f32;
    if (!settings.is_fine_tuning()) {
        describe_model(settings, options);
    } else if (settings.trainable.is_everything()) {
        options.method = Method::all_weights;
    }
    if (settings.trainable.rank != 0) options.lora_rank = settings.trainable.rank;
    if (settings.trainable.layers != 0) options.last_layers = settings.trainable.layers;
    return {.name = run.name,
            .text = run.source.text,
            .base = run.source.base,
            .validation_file = run.source.validation_file,
            .options = options};
}

std::string command_to_repeat(const Run& run, const std::string& new_name) {
    const request::Train request = request_to_repeat(run);
    const TrainOptions& options = request.options;
    const bool is_fork = !run.source.parent.empty();
    // Only a plan in steps repeats to the bit, and for that it needs every digit of its rates.
    Command command(is_fork ? "fork" : "train", !run.schedule.is_timed());
    if (is_fork) command.add(fmt::format("{}@{}", run.source.parent, run.source.forked_at.step));
    if (!is_fork) add_text(command, request);
    command.add("--name", new_name);
    const Duration duration = duration_of(run, run.source.forked_at);
    command.add("--steps", duration.steps);
    command.add("--minutes", duration.minutes);
    if (!is_fork) add_model(command, request);
    command.add("--optimizer", options.optimizer == OptimizerKind::muon ? "muon" : "adamw");
    command.add_rate("--lr", options.learning_rate);
    command.add_rate("--weight-decay", options.weight_decay);
    command.add_rate("--dropout", options.dropout);
    command.add_rate("--label-smoothing", options.label_smoothing);
    command.add("--seed", options.seed);
    return command.line;
}

}  // namespace parrotlet
