// parrotlet-cli: the options of each command, and the exit status.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>
#include <random>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "engine/hub/hub.h"
#include "engine/text/text_file.h"

namespace parrotlet::cli {
namespace {

using Command = CLI::App;

constexpr const char* model_help =
    "A run's name (its best checkpoint), NAME@last or NAME@STEP; a pulled id; a Hugging Face folder, GGUF file or "
    "GenAI zip";

/// An option whose value is one of a few names.
template <class Target, class Value>
CLI::Option* add_choice(Command& command, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
    return command
        .add_option_function<std::string>(
            name, [&target, choices](const std::string& chosen) { target = choices.at(chosen); }, help)
        ->check(CLI::IsMember(choices));
}

/// Read here first, because CLI11 takes "010" for octal, and "-1" for a very large count.
template <class Target>
CLI::Option* add_count(Command& command, const std::string& name, Target& target, const std::string& help) {
    const auto as_decimal = [](std::string& text) {
        std::uint64_t count = 0;
        const char* end = text.data() + text.size();
        const std::from_chars_result read = std::from_chars(text.data(), end, count);
        if (read.ec != std::errc() || read.ptr != end) return "needs a whole number, not " + text;
        text = std::to_string(count);
        return std::string();
    };
    return command.add_option(name, target, help)->transform(CLI::Validator(as_decimal, ""))->type_name("N");
}

CLI::Validator between(double least, double most) {
    return {[=](const std::string& text) {
                const double value = std::strtod(text.c_str(), nullptr);
                return value >= least && value <= most
                           ? std::string()
                           : (std::ostringstream() << "must be from " << least << " to " << most).str();
            },
            ""};
}

void add_precision(Command& command, Precision& precision) {
    using enum Precision;
    add_choice(command, "--precision", precision,
               std::map<std::string, Precision>{{"auto", automatic}, {"f32", f32}, {"f16", f16}, {"bf16", bf16}},
               "Type of the activations. With f32, the weights of a file become f32 too");
}

CLI::Option* add_element_type(Command& command, std::optional<ElementType>& type, const std::string& help) {
    using enum ElementType;
    return add_choice(command, "--type", type,
                      std::map<std::string, ElementType>{{"f32", f32}, {"f16", f16}, {"q8_0", q8_0}, {"q4_0", q4_0}},
                      help);
}

template <class Target>
void add_optimizer(Command& command, Target& optimizer) {
    using enum OptimizerKind;
    add_choice(command, "--optimizer", optimizer,
               std::map<std::string, OptimizerKind>{{"adamw", adamw}, {"muon", muon}},
               "What updates the matrices of the blocks");
}

void add_duration(Command& command, Duration& duration) {
    add_count(command, "--steps", duration.steps, "Train for exactly this many steps")
        ->excludes(command.add_option("--minutes", duration.minutes, "Train for this long, all told"));
}

void add_encoding(Command& command, std::string& encoding) {
    command.add_option("--encoding", encoding, "Of files without a byte-order mark (default: UTF-8)");
}

void add_model(Command& command, ModelChoice& model) {
    command.add_option("MODEL", model.name, model_help)->required();
    add_precision(command, model.precision);
}

void add_sampling(Command& command, Sampling& sampling, bool& timings) {
    const auto add_field = [&]<class Value>(const SamplingField& field, Value Sampling::* member) {
        CLI::Option* option = std::is_integral_v<Value>
                                  ? add_count(command, field.option, sampling.*member, field.help)
                                  : command.add_option(field.option, sampling.*member, field.help);
        option->check(between(field.least, field.most))->capture_default_str();
        if (field.most == unlimited)
            option->transform(
                [](const std::string& text) { return text == "-1" ? fmt::format("{:.0f}", unlimited) : text; });
    };
    for (const SamplingField& field : sampling_fields())
        std::visit([&](auto member) { add_field(field, member); }, field.member);
    const auto add_text = [&](const std::string& name, const std::string& help, const auto& take) {
        const auto take_or_refuse = [take](const std::string& text) {
            try {
                take(text);
            } catch (const std::runtime_error& error) {
                throw CLI::ValidationError(error.what());
            }
        };
        return command.add_option(name, help)->each(take_or_refuse);
    };
    add_text("--samplers", fmt::format("The stages, in order (default: {})", fmt::join(stage_names, ";")),
             [&sampling](const std::string& names) { sampling.stages = parse_stages(names); });
    add_text("--logit-bias", "Such as 15043+1, or 15043-inf to ban that token; may be repeated",
             [&sampling](const std::string& bias) {
                 for (const auto& [token, amount] : parse_logit_bias(bias)) sampling.logit_bias[token] += amount;
             })
        ->take_all();
    command
        .add_option("--dry-sequence-breaker", sampling.dry_breakers,
                    "Text that ends a passage for DRY, or none; may be repeated")
        ->allow_extra_args(false)
        ->transform([](const std::string& text) { return text == "none" ? std::string() : text; });
    add_count(command, "--seed", sampling.seed, "Makes the reply repeatable; -1 for a random one")
        ->transform(
            [](const std::string& text) { return text == "-1" ? std::to_string(std::random_device()()) : text; });
    command.add_option("--stop", sampling.stop_strings, "End before this text; may be repeated")
        ->allow_extra_args(false);
    command.add_flag("--ignore-eos", sampling.ignore_end, "Never end before --tokens");
    const auto add_file = [&](const std::string& name, const std::string& help, std::string& contents) {
        return command
            .add_option_function<std::string>(
                name, [&contents](const std::string& file) { contents = read_text_file(file, {}); }, help)
            ->type_name("FILE");
    };
    add_file("--grammar,--grammar-file", "Hold the reply to this GBNF grammar", sampling.grammar)
        ->excludes(add_file("--json-schema,--json-schema-file", "Hold the reply to JSON of this schema",
                            sampling.json_schema));
    command.add_flag("--timings", timings, "Say how fast each reply was");
}

void add_source(Command& command, TextSource& source) {
    command.add_option("FILE", source.files,
                       "Text, code, HTML, PDF, DOCX, EPUB, CSV, TSV, JSON or JSON Lines; or folders and zips of them");
    command.add_flag_callback(
               "--sample", [&source] { source.sample = BuiltIn::stories; }, "Use the built-in stories")
        ->excludes(command.add_flag_callback(
            "--sample-conversations", [&source] { source.sample = BuiltIn::conversations; },
            "Use the built-in sums and questions"));
    command.parse_complete_callback([&source] {
        if (source.empty()) throw CLI::RequiredError("FILE or --sample");
    });
    add_encoding(command, source.encoding);
    command
        .add_option("--columns", source.columns,
                    "The column of the text, or those of QUESTION,ANSWER; numbers if there is no header")
        ->delimiter(',')
        ->type_name("A[,B]")
        ->allow_extra_args(false);
}

void add_fine_tuning(Command& command, request::Train& train) {
    using enum Method;
    TrainOptions& options = train.options;
    command.add_option("--from", train.base, "Fine-tune this model, in place of training one from scratch")
        ->type_name("MODEL");
    add_choice(command, "--method", options.method,
               std::map<std::string, Method>{{"all", all_weights}, {"layers", last_layers}, {"lora", lora}},
               "Fine-tune all its weights, its last layers, or LoRA adapters");
    add_count(command, "--lora", options.lora_rank, "Fine-tune LoRA adapters of this rank")->type_name("RANK");
    add_count(command, "--last-layers", options.last_layers, "Fine-tune only so many of its last layers");
}

void add_rates(Command& command, TrainOptions& options) {
    add_optimizer(command, options.optimizer);
    command.add_option("--lr", options.learning_rate, "Peak learning rate");
    command.add_option("--weight-decay", options.weight_decay, "Decay of the matrices");
    command.add_option("--dropout", options.dropout, "Share of each block's output to drop");
    command.add_option("--label-smoothing", options.label_smoothing, "Share of each target to spread over all tokens");
}

void add_fork(Command& command, request::Fork& fork) {
    command.add_option("CHECKPOINT", fork.checkpoint, "RUN for its best, RUN@last or RUN@STEP")->required();
    command.add_option("--name", fork.name, "What to call the new run")->required();
    add_duration(command, fork.options.duration);
    add_rates(command, fork.options);
    add_count(command, "--seed", fork.seed, "Decides the order of the text");
}

void add_training(Command& command, request::Train& train) {
    TrainOptions& options = train.options;
    add_source(command, train.text);
    command.add_option("--name", train.name, "What to call the run")->required();
    add_duration(command, options.duration);
    command.add_option("--val", train.validation_file,
                       "Text to validate on (default: its end, or a tenth of the conversations)");
    add_fine_tuning(command, train);
    add_count(command, "--seed", options.seed, "Decides the first weights and the order of the text")
        ->capture_default_str();
    command.add_option("--config", options.config_file, "A Hugging Face config.json with the model's shape");
    add_choice(command, "--arch", options.architecture, architectures(), "The architecture (default: qwen3)");
    add_count(command, "--layers", options.layers, "Transformer blocks");
    add_count(command, "--width", options.width, "Numbers that stand for each token");
    add_count(command, "--heads", options.heads, "Attention heads");
    add_count(command, "--experts", options.experts, "Feed-forward layers in each block, for gpt_oss (default: 8)");
    add_count(command, "--active-experts", options.active_experts, "Of those, how many each token uses (default: 2)");
    add_count(command, "--window", options.window, "Tokens that every other layer of a gpt_oss sees");
    command.add_option("--balance", options.balance, "Weight of the loss that keeps all experts in use");
    add_choice(command, "--tokenizer", options.tokenizer,
               std::map<std::string, TokenizerKind>{{"char", TokenizerKind::characters}, {"bpe", TokenizerKind::bpe}},
               "Characters, or learned pieces of words (default: bpe)");
    add_count(command, "--vocab", options.vocabulary, "The most tokens that the tokenizer learns");
    add_count(command, "--context", options.context, "Tokens that the model sees at once");
    add_count(command, "--batch", options.batch, "Sequences in a step");
    add_count(command, "--micro-batch", options.micro_batch, "Sequences on the device at once; their gradients add up");
    add_rates(command, options);
    command.add_flag("--infill", options.infill, "Also teach the model to fill a gap");
    command.add_option("--bpe-dropout", options.bpe_dropout, "Share of tokens to spell in pieces, at first");
    add_precision(command, options.precision);
    add_count(command, "--save-every", options.save_every, "Also keep a checkpoint every N steps");
}

void add_export(Command& command, request::Export& request) {
    ExportOptions& options = request.options;
    command.add_option("MODEL", request.model, model_help)->required();
    command.add_option("OUT", options.destination, "The folder or file to make")->required();

    add_choice(command, "--format", options.format,
               std::map<std::string, ExportFormat>{
                   {"hf", ExportFormat::hugging_face}, {"gguf", ExportFormat::gguf}, {"peft", ExportFormat::peft}},
               "A folder for transformers, a file for llama.cpp and Ollama, or a LoRA adapter alone (default: by "
               "whether OUT ends in .gguf)");
    add_element_type(command, options.type, "Type of the weights (default: f32 for hf, and f16 for gguf)");
    command.add_flag("--force", options.replaces, "Replace what is at OUT");
    command.parse_complete_callback([&command, &options] {
        if (command.count("--format") == 0 && options.destination.extension() != ".gguf")
            options.format = ExportFormat::hugging_face;
    });
}

void add_benchmark(Command& command, Command& subject, request::Benchmark& benchmark) {
    subject.add_option("--config", benchmark.config_file,
                       "A Hugging Face config.json, for random weights of its shape");
    command.add_option("--seconds", benchmark.seconds, "How long to measure")
        ->check(between(0, 3600))
        ->capture_default_str();
}

class Parser {
public:
    Parser() {
        app_.require_subcommand(0, 1)->fallthrough()->set_version_flag("--version", "Parrotlet " PARROTLET_VERSION);
        add_global_options();
        add_library_commands();
        add_model_commands();
        add_exchange_commands();
        add_benchmarks();
    }

    Command& app() { return app_; }
    [[nodiscard]] const Invocation& invocation() const { return invocation_; }

private:
    /// Adds a command whose options `describe` ties to the fields of its request.
    template <class Kind, class Describe>
    void add(Command& parent, const std::string& name, const std::string& help, const Describe& describe) {
        auto request = std::make_shared<Kind>();
        Command& command = *parent.add_subcommand(name, help);
        describe(command, *request);
        command.final_callback([this, request] {
            if constexpr (requires { request->device; }) request->device = device_;
            if constexpr (requires { request->model.device; }) request->model.device = device_;
            if constexpr (requires { request->benchmark; }) request->benchmark.device = device_;
            invocation_.request = *request;
        });
    }

    void add_global_options() {
        app_.add_option("--home", invocation_.home,
                        "The library's folder (default: $PARROTLET_HOME, else the data folder)");
        app_.add_option("--device", device_.id, "auto, cpu, vulkan or vulkan:N")->check([](const std::string& id) {
            const bool is_known = id == "auto" || id == "cpu" || id == "vulkan" || id.starts_with("vulkan:");
            return is_known ? "" : "must be auto, cpu, vulkan or vulkan:N";
        });
        add_count(app_, "--threads", device_.threads, "CPU threads (default: all)")->check(between(1, 1024));
        const auto set_kernels = [this](std::vector<std::string> features) {
            std::erase(features, "none");
            device_.kernels = features;
        };
        app_.add_option_function<std::vector<std::string>>("--kernels", set_kernels,
                                                           "Use the Vulkan kernels for exactly these features")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::IsMember({"none", "f16", "bf16", "cooperative_matrix", "integer_dot"}));
        app_.add_flag("--json", invocation_.json, "Print JSON Lines");
    }

    void add_library_commands() {
        const auto no_options = [](Command&, auto&) {};
        const auto add_run = [](Command& command, auto& request) {
            command.add_option("RUN", request.run, "The run's name")->required();
        };
        add<request::ListDevices>(app_, "devices", "List the devices", no_options);
        add<request::Check>(app_, "check", "Test a GPU's kernels and profile them, for a bug report", no_options);
        add<request::Train>(app_, "train", "Train a model; whatever you leave out is chosen for you", add_training);
        add<request::PreviewText>(
            app_, "data", "Show what would be learned from some files",
            [this](Command& command, request::PreviewText& preview) {
                add_source(command, preview.text);
                command.add_option("--from", preview.base, "Count this model's tokens")->type_name("MODEL");
                command.add_flag("--print", invocation_.prints_documents, "First print each document");
            });
        add<request::FetchCorpus>(app_, "corpora", "List some public texts, or download one",
                                  [](Command& command, request::FetchCorpus& corpus) {
                                      command.add_option("NAME", corpus.name, "The one to download");
                                  });
        add<request::Resume>(app_, "resume", "Finish a run's plan, or train it for longer",
                             [&](Command& command, request::Resume& resume) {
                                 add_run(command, resume);
                                 add_duration(command, resume.more);
                                 command.add_flag("--skip-damaged", resume.skips_damaged,
                                                  "Go back to the latest checkpoint that is whole");
                             });
        add<request::Fork>(app_, "fork", "Go on from a checkpoint as a new run, with other settings", add_fork);
        add<request::ListRuns>(app_, "runs", "List the runs", no_options);
        add<request::LoadRun>(app_, "metrics", "Print a run's loss at each step", add_run);
        add<request::RenameRun>(app_, "rename", "Rename a run", [&](Command& command, request::RenameRun& rename) {
            add_run(command, rename);
            command.add_option("NAME", rename.name, "Its new name")->required();
        });
        add<request::PruneRun>(app_, "prune", "Delete all of a run's checkpoints but the best and the last", add_run);
        add<request::DeleteRun>(app_, "delete", "Delete a run, with its checkpoints and conversations", add_run);
    }

    void add_model_commands() {
        add<request::Generate>(
            app_, "generate", "Continue a text", [this](Command& command, request::Generate& generate) {
                add_model(command, generate.model);
                command.add_option("--prompt", generate.prompt, "The text to continue");
                command.add_option("--suffix", generate.suffix, "Fill the gap between the prompt and this");
                add_sampling(command, generate.sampling, invocation_.timings);
            });
        add<request::Chat>(app_, "chat", "Talk to a model", [this](Command& command, request::Chat& chat) {
            add_model(command, chat.model);
            command.add_option("--system", chat.conversation.dialogue.system_prompt,
                               "Text that comes before the conversation");
            std::map<std::string, ChatTemplate> templates;
            for (const std::string_view name : template_names)
                templates.emplace(name, static_cast<ChatTemplate>(templates.size()));
            add_choice(command, "--template", chat.conversation.dialogue.format, templates,
                       "How turns are marked (default: as the model says)");
            command
                .add_option("--message", invocation_.messages, "May be repeated; without it, the chat is interactive")
                ->allow_extra_args(false);
            add_sampling(command, chat.sampling, invocation_.timings);
        });
        add<request::Evaluate>(app_, "eval", "Measure how well a model predicts a file",
                               [this](Command& command, request::Evaluate& evaluate) {
                                   add_model(command, evaluate.model);
                                   command.add_option("FILE", evaluate.file, "A text file")->required();
                                   add_encoding(command, evaluate.encoding);
                                   command.add_flag("--per-token", invocation_.per_token,
                                                    "Also print each token's log-probability");
                               });
        add<request::Inspect>(app_, "inspect", "Show what each layer of a model makes of a text",
                              [](Command& command, request::Inspect& inspect) {
                                  add_model(command, inspect.model);
                                  command.add_option("--prompt", inspect.text, "The text")->required();
                              });
        add<request::Tokenize>(app_, "tokenize", "Print a file's token ids",
                               [](Command& command, request::Tokenize& tokenize) {
                                   command.add_option("MODEL", tokenize.model, model_help)->required();
                                   command.add_option("FILE", tokenize.file, "A text file")->required();
                                   add_encoding(command, tokenize.encoding);
                               });
    }

    void add_exchange_commands() {
        add<request::Export>(app_, "export", "Write a model for transformers, llama.cpp or Ollama", add_export);
        add<request::Pull>(
            app_, "pull", "Download a model from huggingface.co", [](Command& command, request::Pull& pull) {
                command.add_option("REPO", pull.repository, "Its id")->required();
                std::string list = "Some that work well:";
                for (const Suggestion& each : suggested_models)
                    list +=
                        fmt::format("\n  {:<38}{:>6} MB  {}", each.repository, each.bytes / 1'000'000, each.licence);
                command.footer(list);
            });
        add<request::ListModels>(app_, "models", "List the models that were downloaded or opened",
                                 [](Command&, auto&) {});
        add<request::RemoveModel>(
            app_, "remove", "Take a model and its conversations off that list, and delete it if it was downloaded",
            [](Command& command, request::RemoveModel& remove) {
                command.add_option("MODEL", remove.model, "Its name or path")->required();
            });
    }

    void add_benchmarks() {
        Command& bench =
            *app_.add_subcommand("bench", "Time a shape of model, or the tokenizer")->require_subcommand(1);
        add<request::BenchTraining>(bench, "train", "Time training",
                                    [](Command& command, request::BenchTraining& training) {
                                        add_benchmark(command, command, training.benchmark);
                                        command.get_option("--config")->required();
                                        add_count(command, "--batch", training.batch, "Sequences in a step")
                                            ->check(between(1, 4096))
                                            ->required();
                                        add_precision(command, training.benchmark.precision);
                                        add_optimizer(command, training.optimizer);
                                        command.add_flag("--profile", training.profile,
                                                         "First print each kernel's time in a step, and its GFLOP/s");
                                    });
        add<request::BenchTokenizer>(
            bench, "tokenizer", "Time learning a vocabulary and encoding",
            [](Command& command, request::BenchTokenizer& tokenizer) {
                command.add_option("FILE", tokenizer.text.files, "Text files, or folders of them")->required();
                add_count(command, "--vocab", tokenizer.vocabulary, "The most tokens to learn")->capture_default_str();
            });
        add<request::BenchGeneration>(
            bench, "generate", "Time reading a prompt and writing",
            [](Command& command, request::BenchGeneration& generation) {
                Command& subject = *command.add_option_group("What to time")->require_option(1);
                add_benchmark(command, subject, generation.benchmark);
                CLI::Option* model = subject.add_option("MODEL", generation.model_name, model_help);
                add_element_type(command, generation.type, "Type of the random weights (default: f32)")
                    ->excludes(model);
                add_count(command, "--depth", generation.depth,
                          "Read a prompt this long, and write after it (default: read 256 tokens, and write from an "
                          "empty cache)")
                    ->check(between(0, 1 << 20));
                add_precision(command, generation.benchmark.precision);
                command.add_flag("--profile", generation.profile, "First print each kernel's time");
            });
    }

    Command app_{"Parrotlet trains small GPTs on your own text, and chats with them.", "parrotlet-cli"};
    DeviceChoice device_;
    Invocation invocation_;
};

int parse_and_execute(int count, char** arguments) {
    Parser parser;
    try {
        parser.app().parse(count, arguments);
        // Checked only now, so that a mistyped command is named first.
        if (parser.app().get_subcommands().empty()) throw CLI::RequiredError("A command");
    } catch (const CLI::Success& help_or_version) {
        return parser.app().exit(help_or_version);
    } catch (const CLI::ParseError& error) {
        std::cerr << "error: " << error.what() << " (--help lists the commands and options)\n";
        return 2;
    }
    execute(parser.invocation());
    return 0;
}

}  // namespace
}  // namespace parrotlet::cli

int main(int count, char** arguments) {
    try {
        return parrotlet::cli::parse_and_execute(count, arguments);
    } catch (const std::exception& error) {
        std::cerr << "error: " << parrotlet::cli::printable(error.what()) << '\n';
        return 1;
    }
}
