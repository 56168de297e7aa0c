#include "app/cli/commands.h"

#include <fmt/format.h>

#include <iostream>

#include "app/cli/data_report.h"
#include "app/cli/progress_bar.h"
#include "app/cli/reports.h"
#include "app/cli/terminal.h"
#include "app/wording.h"
#include "engine/error.h"
#include "engine/hub/corpora.h"
#include "system/machine.h"

namespace parrotlet::cli {
namespace {

Json number_or_null(std::optional<double> value) {
    return value ? Json(*value) : Json();
}

std::string_view name_of(StopReason reason) {
    constexpr std::array names{"end", "length", "string", "cancelled"};
    return names.at(static_cast<size_t>(reason));
}

class Commands {
public:
    explicit Commands(const Invocation& invocation)
        : invocation_(invocation), terminal_(invocation.home, invocation.json) {}

    void execute(const request::ListDevices& request) {
        for (const gpu::DeviceInfo& device : result_of<event::DevicesListed>(request).devices) {
            const std::vector<std::string> features = device.features();
            std::string line = fmt::format("{:<10}{}{}{}", device.id, device.name, features.empty() ? "" : ", ",
                                           fmt::join(features, ", "));
            if (device.kind == gpu::DeviceKind::software_vulkan)
                line += " (software: slower than cpu, so auto never picks it)";
            for (const std::string& note : device.notes) line += fmt::format("\n{:<10}{}", "", note);
            terminal_.print({{"id", device.id}, {"name", device.name}, {"features", features}, {"notes", device.notes}},
                            line);
        }
    }

    void execute(const request::Check& request) {
        event::DeviceChecked checked;
        event::Timed timed;
        terminal_.run(request,
                      on_events([&](const event::DeviceChecked& event) { print_device(terminal_, checked = event); },
                                [&](const event::Timed& event) { timed = event; }));
        print_training_speed(terminal_, timed);
        const auto failed = [](const auto& trial) { return !trial.fault.empty(); };
        if (std::ranges::any_of(checked.tuning.trials, failed) || failed(checked.tuning.integer_dot))
            fail("some kernels failed their test on {}, and will not be used", timed.device_name);
    }

    void execute(const request::ListRuns& request) {
        const std::vector<Run> runs = result_of<event::RunsListed>(request).runs;
        if (!terminal_.json()) {
            std::cout << (runs.empty() ? "There are no runs yet.\n"
                                       : "status          step  parameters  bits/byte  name\n");
        }
        for (const Run& run : runs) {
            terminal_.print(
                {{"name", run.name},
                 {"status", name_of(run.status)},
                 {"step", run.now.step},
                 {"parameters", run.settings.parameters},
                 {"val_bits_per_byte", number_or_null(run.best_bits_per_byte)}},
                fmt::format("{:<12}{:>8}{:>12}{:>11}  {}", name_of(run.status), run.now.step,
                            compact_number(static_cast<double>(run.settings.parameters)),
                            run.best_bits_per_byte ? fmt::format("{:.3f}", *run.best_bits_per_byte) : "", run.name));
        }
    }

    void execute(const request::LoadRun& request) {
        bool needs_heading = !terminal_.json();
        terminal_.run(request, on_events([&](const event::RunLoaded& loaded) {
                          if (std::exchange(needs_heading, false))
                              std::cout << "    step     loss  val_loss  bits/byte\n";
                          print_metrics(terminal_, loaded.metrics);
                      }));
    }

    void execute(const request::PruneRun& request) {
        terminal_.run(request);
        const auto left = result_of<event::CheckpointsListed>(request::ListCheckpoints{request.run});
        terminal_.print({{"run", request.run}, {"bytes", left.all_bytes}},
                        fmt::format("{} now takes {:.1f} MB.", request.run, static_cast<double>(left.all_bytes) / 1e6));
    }

    void execute(const request::RenameRun& request) {
        terminal_.run(request);
        terminal_.print({{"run", request.name}}, fmt::format("Renamed {} to {}.", request.run, request.name));
    }

    void execute(const request::DeleteRun& request) {
        terminal_.run(request);
        terminal_.print({{"run", request.run}}, fmt::format("Deleted {}.", request.run));
    }

    void execute(const request::ListModels& request) {
        const std::vector<ImportedModel> models = result_of<event::ModelsListed>(request).models;
        if (models.empty() && !terminal_.json())
            std::cout << "There are no models yet. The pull command downloads one.\n";
        for (const ImportedModel& model : models) {
            terminal_.print({{"name", model.name},
                             {"path", model.path},
                             {"architecture", model.architecture},
                             {"parameters", model.parameters},
                             {"type", model.type},
                             {"downloaded", model.downloaded}},
                            fmt::format("{:<9}{:>6} {:<6}{}", model.architecture,
                                        compact_number(static_cast<double>(model.parameters)), model.type,
                                        model.downloaded ? model.name : model.path.string()));
        }
    }

    void execute(const request::RemoveModel& request) {
        terminal_.run(request);
        terminal_.print({{"model", request.model}}, fmt::format("Removed {}.", request.model));
    }

    void execute(const request::Pull& request) {
        const ImportedModel model = result_of<event::ModelAdded>(request).model;
        terminal_.print({{"path", model.path}}, fmt::format("{0} is in {1}\nTo talk to it: parrotlet-cli chat {0}",
                                                            model.name, model.path.string()));
    }

    void execute(const request::Export& request) {
        print_export(terminal_, result_of<event::Exported>(request).report);
    }

    void execute(request::PreviewText request) {
        if (invocation_.prints_documents) request.take = DocumentPrinter(terminal_.json());
        const auto read = result_of<event::TextRead>(request);
        print_survey(terminal_, read.survey, read.tokens);
    }

    void execute(const request::FetchCorpus& request) {
        if (!request.name.empty()) {
            const std::filesystem::path path = result_of<event::CorpusFetched>(request).path;
            terminal_.print({{"path", path}}, path.string());
            return;
        }
        for (const PublicCorpus& corpus : public_corpora) {
            terminal_.print({{"name", corpus.name},
                             {"bytes", corpus.bytes},
                             {"source", corpus.source},
                             {"licence", corpus.licence}},
                            fmt::format("{:<19}{:>5} MB  {:<18}{}", corpus.name, corpus.bytes / 1'000'000,
                                        corpus.licence, corpus.source));
        }
    }

    void execute(const request::Train& request) { train(request); }
    void execute(const request::Resume& request) { train(request); }
    void execute(const request::Fork& request) { train(request); }

    void execute(const request::Generate& request) { write(request, request.prompt, request.suffix.value_or("")); }

    void execute(request::Chat request) {
        const auto exchange = [&](const std::string& message) {
            request.message = message;
            const event::Replied replied = write(request, message);
            request.conversation.id = replied.conversation;
            request.conversation.dialogue.exchanges.push_back({.message = message, .reply = replied.reply.text});
        };
        for (const std::string& message : invocation_.messages) exchange(message);
        if (!invocation_.messages.empty()) return;

        // Fails before anyone types.
        request::Chat trial = request;
        trial.sampling.tokens = 0;
        const bool converses = result_of<event::ModelOpened>(trial).converses;
        const bool prompts = system::standard_input_is_terminal();
        if (prompts && !converses) std::cerr << "This model learned from plain text, so it continues what you type. ";
        if (prompts) std::cerr << "Ctrl+C stops a reply, and Ctrl+D ends.\n";
        for (std::string message; (std::cerr << (prompts ? "\n> " : "")) && std::getline(std::cin, message);)
            exchange(message);
    }

    void execute(const request::Evaluate& request) {
        const auto result = result_of<event::Evaluated>(request);
        Json fields{{"loss", result.score.loss}, {"bits_per_byte", result.score.bits_per_byte}};
        std::string text;
        if (invocation_.per_token) {
            fields["ids"] = result.ids;
            for (size_t index = 0; index < result.losses.size(); ++index) {
                fields["logprobs"].push_back(-result.losses[index]);
                text += fmt::format("{:>7}{:>10.4f}\n", result.ids[index + 1], -result.losses[index]);
            }
        }
        terminal_.print(fields, text + fmt::format("{:.4f} nats a token, {:.4f} bits/byte", result.score.loss,
                                                   result.score.bits_per_byte));
    }

    void execute(const request::Inspect& request) {
        print_inspection(terminal_, *result_of<event::Inspected>(request).inspection);
    }

    void execute(const request::Tokenize& request) {
        const Tokens ids = result_of<event::Tokenized>(request).ids;
        terminal_.print({{"ids", ids}}, fmt::format("{}", fmt::join(ids, " ")));
    }

    void execute(const request::BenchTraining& request) {
        print_training_speed(terminal_, result_of<event::Timed>(request));
    }

    void execute(const request::BenchGeneration& request) {
        print_generation_speed(terminal_, result_of<event::GenerationTimed>(request));
    }

    void execute(const request::BenchTokenizer& request) {
        const auto timed = result_of<event::TokenizerTimed>(request);
        terminal_.print({{"learn_seconds", timed.learning_seconds},
                         {"encode_seconds", timed.encoding_seconds},
                         {"tokens", timed.tokens}},
                        fmt::format("{:.3f} s to learn, and {:.3f} s to encode as {} tokens", timed.learning_seconds,
                                    timed.encoding_seconds, timed.tokens));
    }

private:
    template <class Result>
    Result result_of(Request request) {
        Result result;
        ProgressBar bar;
        terminal_.run(std::move(request), on_events([&](const Result& event) { result = event; },
                                                    [&](const event::Progressed& event) { bar.show(event.progress); }));
        return result;
    }

    void train(Request request) {
        Run run;
        size_t tokens = 0;
        {
            ProgressBar bar;
            terminal_.run(std::move(request),
                          on_events([&](const event::Progressed& event) { bar.show(event.progress); },
                                    [&](const event::TextRead& text) {
                                        bar.erase();
                                        std::cerr << printable(choices_and_omissions(text.survey, 20));
                                    },
                                    [&](const event::Setback& setback) {
                                        bar.erase();
                                        std::cerr << (setback.text.empty() ? "Training goes on."
                                                                           : "warning: " + printable(setback.text))
                                                  << '\n';
                                    },
                                    [&](const event::RunAdvanced& advanced) {
                                        bar.show(advanced);
                                        run = advanced.run;
                                        tokens = advanced.tokens;
                                    }));
        }
        std::string summary = fmt::format("{} is {} at step {}, after {}.", run.name, name_of(run.status), run.now.step,
                                          clock_time(run.now.seconds));
        if (run.best_bits_per_byte)
            summary += fmt::format(" Its {}validation is {:.3f} bits/byte.",
                                   run.settings.validation_judges() ? "best " : "", *run.best_bits_per_byte);
        if (!run.settings.validation_judges())
            summary += " With so little to validate on, its last checkpoint answers.";
        if (run.ended_early()) summary += " It ended early, because more passes over this text would only memorise it.";
        if (run.status == RunStatus::paused) summary += " The resume command carries on from here.";
        terminal_.print({{"run", run.name},
                         {"status", name_of(run.status)},
                         {"step", run.now.step},
                         {"parameters", run.settings.parameters},
                         {"active_parameters", Layout(run.settings.model).active},
                         {"seconds", run.now.seconds},
                         {"tokens", tokens},
                         {"val_bits_per_byte", number_or_null(run.best_bits_per_byte)}},
                        summary);
    }

    /// Streams the reply, after the prompt that it continues, unless the output is JSON.
    event::Replied write(Request request, const std::string& prompt, const std::string& suffix = {}) {
        const auto stream = [this](const std::string& text) {
            if (!terminal_.json()) std::cout << printable(text) << std::flush;
        };
        event::Replied replied;
        const bool is_chat = std::holds_alternative<request::Chat>(request);
        terminal_.run(std::move(request), on_events(
                                              [&](const event::ModelOpened& opened) {
                                                  if (opened.cuts_message)
                                                      std::cerr << "warning: " << message_was_cut << '\n';
                                                  stream(is_chat && opened.converses ? "" : prompt);
                                              },
                                              [&](const event::TextWritten& written) { stream(written.text); },
                                              [&](const event::Replied& event) { replied = event; }));
        const ReplySpeed& speed = replied.reply.speed;
        Json fields{{"text", replied.reply.text}, {"ids", replied.reply.ids}, {"stop", name_of(replied.reply.stop)}};
        if (invocation_.timings) {
            fields.update({{"tokens_read", speed.tokens_read},
                           {"seconds_to_start", speed.seconds_to_start},
                           {"tokens_per_second", speed.tokens_per_second}});
        }
        terminal_.print(fields, suffix);
        if (replied.reply.breaks_grammar) std::cerr << "warning: " << grammar_was_cut << " (--tokens)\n";
        const bool is_watched = is_chat && system::standard_error_is_terminal();
        if ((invocation_.timings || is_watched) && !terminal_.json() && speed.tokens_per_second > 0)
            std::cerr << fmt::format("({:.1f} tokens a second, after {:.2f} s)\n", speed.tokens_per_second,
                                     speed.seconds_to_start);
        return replied;
    }

    const Invocation& invocation_;
    Terminal terminal_;
};

}  // namespace

void execute(const Invocation& invocation) {
    Commands commands(invocation);
    std::visit(
        [&](const auto& request) {
            if constexpr (requires { commands.execute(request); }) {
                commands.execute(request);
            } else {
                fail("only the window makes this request");
            }
        },
        invocation.request);
    if (!std::cout.flush()) fail("cannot write to standard output; the disk may be full");
}

}  // namespace parrotlet::cli
