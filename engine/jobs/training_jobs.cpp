// The jobs that lead up to training: reading the text, planning, and making, reopening or forking a run.
#include "engine/data/preparation.h"
#include "engine/error.h"
#include "engine/formats/hf_config.h"
#include "engine/jobs/recovery.h"
#include "engine/jobs/trainee.h"
#include "engine/real.h"
#include "engine/text/stories.h"

namespace parrotlet {
namespace {

/// The model that a new run starts from, if any.
struct Base {
    std::optional<ModelLocation> location;
    std::optional<ModelFile> file;

    [[nodiscard]] const Tokenizer* tokenizer() const { return file ? &file->tokenizer() : nullptr; }
};

Job open_base(JobContext& job, const std::string& name, Base& base) {
    if (name.empty()) co_return;
    const ModelLocation& location = base.location.emplace(job.workspace.locate(name));
    auto reading = on_worker([&] { return location.read(); });
    co_yield reading;
    base.file = reading.get();
}

/// Unless the user sets the width, the planner fits the model to whichever device is faster at a usual one.
gpu::Device& device_to_train_on(JobContext& job, const DeviceChoice& choice, const TrainOptions& options,
                                const Base& base) {
    Workload workload;
    if (!options.config_file.empty()) workload.width = read_hf_config(options.config_file).width;
    workload.width = std::max<size_t>(options.width.value_or(workload.width), 1);
    if (base.file)
        workload = {.width = base.file->config().width,
                    .bytes = Loader::likely_bytes(*base.file, Holding::compact) * 3 / 2};
    if (options.batch && options.context)
        workload.tokens = std::clamp<size_t>(*options.batch * *options.context, 1, workload.tokens);
    return job.workspace.devices().choose(choice, workload);
}

Planner planner_for(JobContext& job, const TrainOptions& options, size_t text_bytes, bool holds_out,
                    gpu::Device& device, const Base& base) {
    std::optional<BaseModel> model;
    if (base.location && base.file) {
        model = {.name = base.location->name,
                 .config = base.file->config(),
                 .bytes = frozen_bytes(*base.file, device, precision_on(device.info(), options.precision),
                                       options.precision == Precision::f32),
                 .is_quantised = format_of(base.file->main_type()).block > 1};
    }
    const double speed = options.duration.steps ? 0 : job.workspace.devices().flops_per_second(device);
    return {options, text_bytes, holds_out, device.info(), speed, model};
}

/// What a run of our own came knowing is the text that it learned from.
Tokens general_tokens(const ModelLocation& base, const ModelFile& file) {
    Tokens tokens = file.tokenizer().encode_prompt(general_text());
    if (const std::optional<Run>& run = base.run;
        run && (run->settings.is_fine_tuning() || !run->settings.converses())) {
        const TextPart part = run->settings.is_fine_tuning() ? TextPart::general : TextPart::validation;
        const StoredText known = RunFolder(run->folder).read_tokens(part, file.tokenizer().size());
        tokens.assign(known.tokens().begin(), known.tokens().end());
    }
    tokens.resize(std::min<size_t>(tokens.size(), recipe::is_small(file.config()) ? 4097 : 513));
    return tokens;
}

void keep_base(const ModelLocation& base, const ModelFile& file, const RunFolder& folder, bool is_downloaded,
               SharedProgress& progress, const std::stop_token& stop) {
    progress.set({.activity = "Copying the model"});
    base.run ? folder.write_base(file) : folder.copy_base(base.path, is_downloaded, progress, stop);
    folder.write_tokens(TextPart::general,
                        [&](const RunFolder::WriteText& write) { write({.tokens = general_tokens(base, file)}); });
}

Job prepare(JobContext& job, const request::Train& request, const Base& base, gpu::Device& device,
            const RunFolder& folder, Plan& plan) {
    SharedProgress progress;
    std::optional<Preparation> preparation;
    auto reading = on_worker(
        [&] { return &preparation.emplace(folder, request.text, request.validation_file, progress, job.stop); });
    co_yield follow(job, reading, progress);
    Preparation& text = *reading.get();
    job.emit(event::TextRead{.survey = text.survey()});

    const Planner planner =
        planner_for(job, request.options, text.survey().bytes, request.validation_file.empty(), device, base);
    const bool is_downloaded =
        base.location && base.location->path.parent_path() == job.workspace.library().models_folder();
    auto tokenizing = on_worker([&] {
        plan = text.finish(planner, base.tokenizer());
        preparation.reset();  // Deleting a large file takes a while.
        if (base.location && base.file)
            keep_base(*base.location, *base.file, folder, is_downloaded, progress, job.stop);
    });
    co_yield follow(job, tokenizing, progress);
    tokenizing.get();
}

RunSource source_of(const request::Train& request, const Base& base) {
    RunSource source{
        .text = request.text, .validation_file = request.validation_file, .config_file = request.options.config_file};
    const auto anchor = [](std::filesystem::path& path) {
        if (!path.empty()) path = std::filesystem::absolute(path).lexically_normal();
    };
    std::ranges::for_each(source.text.files, anchor);
    anchor(source.validation_file);
    anchor(source.config_file);
    source.text.pasted = {};
    if (base.location) source.base = base.location->run ? request.base : base.location->path.string();
    return source;
}

Schedule schedule_from(Moment now, const Duration& more) {
    if (more.steps) return {.start = now, .end = {.step = now.step + *more.steps}};
    return {.start = now, .end = {.seconds = now.seconds + more.seconds()}};
}

void change_rates(RunSettings& settings, const TrainOptions& options) {
    if (options.optimizer.value_or(settings.optimizer) != settings.optimizer && !options.learning_rate)
        fail("another optimiser needs another learning rate; give one too");
    settings.optimizer = options.optimizer.value_or(settings.optimizer);
    settings.learning_rate = options.learning_rate.value_or(settings.learning_rate);
    settings.weight_decay = options.weight_decay.value_or(settings.weight_decay);
    settings.dropout = options.dropout.value_or(settings.dropout);
    settings.label_smoothing = options.label_smoothing.value_or(settings.label_smoothing);
}

}  // namespace

Job perform(JobContext& job, const request::ProposePlan& request) {
    throw_if_cancelled(job.stop);
    Base base;
    co_yield open_base(job, request.base, base);
    gpu::Device& device = device_to_train_on(job, request.device, request.options, base);
    const Planner planner = planner_for(job, request.options, request.survey.bytes, true, device, base);
    auto planning = on_worker([&] { return likely_plan(request.survey, planner, base.tokenizer()); });
    co_yield planning;
    const Plan plan = planning.get();
    const double whole = real(request.survey.bytes) / real(planner.text_bytes());
    job.emit(event::PlanProposed{.plan = plan,
                                 .tokens = static_cast<size_t>(real(plan.settings.text.tokens) * whole),
                                 .device_name = device.info().name});
}

Job perform(JobContext& job, const request::Train& request) {
    throw_if_cancelled(job.stop);
    Library& library = job.workspace.library();
    library.check_new_name(request.name);
    job.workspace.close_models();
    Base base;
    co_yield open_base(job, request.base, base);
    gpu::Device& device = device_to_train_on(job, request.device, request.options, base);

    library.remove_unfinished_folders();
    NewRunFolder new_folder(library.runs_folder());
    const RunFolder folder(new_folder.path());
    const auto lock = folder.lock(request.name);
    Plan plan;
    co_yield prepare(job, request, base, device, folder, plan);
    const RunSource source = source_of(request, base);
    base = {};
    throw_if_cancelled(job.stop);

    Run run{.name = request.name,
            .folder = new_folder.path(),
            .source = source,
            .settings = plan.settings,
            .schedule = {.end = plan.end}};
    const Outset outset{.device = request.device, .planned_for = &device, .enter = [&] {
                            run.id = library.add_run(run);
                            new_folder.keep();
                        }};
    co_yield train_through_setbacks(job, run, outset);
}

Job perform(JobContext& job, const request::Resume& request) {
    throw_if_cancelled(job.stop);
    validate(request.more);
    job.workspace.close_models();
    Library& library = job.workspace.library();
    const auto lock = RunFolder(library.run(request.run).folder).lock(request.run);
    Run run = library.run(request.run);  // Again, now that no one else can change it.
    const bool adds = request.more.steps || request.more.minutes;
    if (run.status == RunStatus::finished && !adds && !request.skips_damaged) {
        job.emit(event::RunAdvanced{.run = run});
        co_return;
    }

    const std::vector<Checkpoint> checkpoints = library.checkpoints(run.id);
    run.now = checkpoints.empty() ? Moment{} : checkpoints.back().at;
    if (adds) run.schedule = schedule_from(run.now, request.more);
    const Outset outset{.device = request.device, .skips_damaged = request.skips_damaged};
    co_yield train_through_setbacks(job, run, outset);
}

Job perform(JobContext& job, const request::Fork& request) {
    throw_if_cancelled(job.stop);
    validate(request.options);
    Library& library = job.workspace.library();
    library.check_new_name(request.name);
    job.workspace.close_models();
    const ModelLocation from = job.workspace.locate(request.checkpoint);
    if (!from.run) fail("{} is not a run, so it cannot be forked; fine-tune it", from.name);

    NewRunFolder new_folder(library.runs_folder());
    const RunFolder folder(new_folder.path());
    const auto lock = folder.lock(request.name);
    Run run = *from.run;
    run.id = 0;
    run.name = request.name;
    run.setbacks = {};
    run.folder = folder.path();
    run.status = RunStatus::training;
    run.source.parent = from.name;
    run.now = run.source.forked_at = from.checkpoint.at;
    run.schedule = schedule_from(run.now, request.options.duration);
    run.settings.seed = request.seed.value_or(run.settings.seed);
    change_rates(run.settings, request.options);

    SharedProgress progress;
    auto copying = on_worker([&] { folder.copy_run(RunFolder(from.run->folder), run.now.step, progress, job.stop); });
    co_yield follow(job, copying, progress);
    copying.get();
    const Outset outset{.device = request.device, .enter = [&] {
                            run.id = library.add_fork(run, from.run->id, from.checkpoint);
                            new_folder.keep();
                        }};
    co_yield train_through_setbacks(job, run, outset);
}

}  // namespace parrotlet
