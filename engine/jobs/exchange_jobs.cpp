// The jobs that bring models in and send them out. Workers do the work, so training and chat go on meanwhile.
#include <fmt/core.h>

#include "engine/formats/export.h"
#include "engine/formats/export_texts.h"
#include "engine/hub/hub.h"
#include "engine/jobs/jobs.h"
#include "engine/store/run_folder.h"
#include "engine/text/stories.h"

namespace parrotlet {
namespace {

Job list_model(JobContext& job, const ModelLocation& location, bool downloaded) {
    auto checking = on_worker([&] { return location.describe(location.read()); });
    co_yield checking;
    ImportedModel model = checking.get();
    model.downloaded = downloaded;
    job.emit(event::ModelAdded{job.workspace.library().add_model(model)});
}

std::string method_of(const RunSettings& settings) {
    if (!settings.is_fine_tuning()) return "trained from scratch";
    return fmt::format("fine-tuned from {} ({}), whose licence applies,", escape_markdown(settings.origin.name),
                       name_of(settings.trainable));
}

/// For the model card. It names none of the user's files, and quotes none of their text.
std::string story_of(const Run& run, const Checkpoint& checkpoint, const std::vector<Metric>& metrics) {
    const RunSettings& settings = run.settings;
    std::string text = fmt::format(
        R"(## Training

It was {} on {} bytes of {} ({} tokens). This is the checkpoint of step {}, after {:.0f} seconds.

| batch | optimiser | peak learning rate | weight decay | dropout | label smoothing | BPE dropout | precision | seed |
| --- | --- | --- | --- | --- | --- | --- | --- | --- |
| {} | {} | {:.3g} | {:.3g} | {:.3g} | {:.3g} | {:.3g} | {} | {} |

| step | training loss | validation loss | validation bits per byte |
| --- | --- | --- | --- |
)",
        method_of(settings), settings.text.bytes, settings.converses() ? "replies" : "text",
        settings.text.tokens - settings.text.given, checkpoint.at.step, checkpoint.at.seconds, settings.batch,
        name_of(settings.optimizer), settings.learning_rate, settings.weight_decay, settings.dropout,
        settings.label_smoothing, settings.bpe_dropout, name_of(settings.precision), settings.seed);
    for (const Metric& metric : metrics) {
        if (metric.validation && metric.at.step <= checkpoint.at.step)
            text += fmt::format("| {} | {:.3f} | {:.3f} | {:.3f} |\n", metric.at.step, metric.loss,
                                metric.validation->loss, metric.validation->bits_per_byte);
    }
    return text;
}

ExportSource source_at(const ModelLocation& location, const std::vector<Metric>& metrics) {
    ExportSource source{.name = location.name, .path = location.path, .model = location.read()};
    if (const std::optional<Run>& run = location.run) {
        source.origin = story_of(*run, location.checkpoint, metrics);
        source.base_name = run->settings.origin.name;
        const StoredText validation =
            RunFolder(run->folder).read_tokens(TextPart::validation, source.model.tokenizer().size());
        source.test_text.assign(validation.tokens().begin(), validation.tokens().end());
        source.test_text_name = "its validation text";
    } else {
        source.origin = fmt::format("It was converted from {}, in {}. The original's licence applies.\n",
                                    escape_markdown(location.name), format_of(source.model.main_type()).name);
    }
    if (source.test_text.size() < 2) {
        std::string stories;
        for (const std::string& story : write_stories(40)) stories += story + '\n';
        source.test_text = source.model.tokenizer().encode_prompt(stories);
        source.test_text_name = "the sample stories";
    }
    return source;
}

}  // namespace

Job perform(JobContext& job, const request::AddModel& request) {
    const ModelLocation location = location_of_file(request.path);
    co_yield list_model(job, location, false);
}

Job perform(JobContext& job, const request::Pull& request) {
    const std::string repository = repository_id(request.repository);
    const ModelLocation location{.name = repository,
                                 .path = job.workspace.library().models_folder() / folder_name_for(repository)};
    SharedProgress progress;
    auto downloading = on_worker([&] { pull(repository, location.path, progress, job.stop); });
    co_yield follow(job, downloading, progress);
    downloading.get();
    co_yield list_model(job, location, true);
}

Job perform(JobContext& job, const request::Export& request) {
    const ModelLocation location = job.workspace.locate(request.model);
    const std::vector<Metric> metrics =
        location.run ? job.workspace.library().tests(location.run->id) : std::vector<Metric>();
    SharedProgress progress;
    auto exporting =
        on_worker([&] { return export_model(source_at(location, metrics), request.options, progress, job.stop); });
    co_yield follow(job, exporting, progress);
    job.emit(event::Exported{exporting.get()});
}

}  // namespace parrotlet
