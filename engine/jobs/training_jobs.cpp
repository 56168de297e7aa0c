// The jobs that lead up to training: reading the text, planning, and making or reopening a run.
#include "engine/error.h"
#include "engine/formats/hf_config.h"
#include "engine/jobs/training_session.h"
#include "engine/text/infill.h"
#include "engine/text/utf8.h"
#include "engine/train/recipe.h"

namespace parrotlet {
namespace {

event::TextRead describe(const Corpus& corpus) {
    constexpr size_t shown_bytes = 6000;
    std::string beginning;
    for (const std::string& document : corpus.documents) {
        if (beginning.size() >= shown_bytes) break;
        if (!beginning.empty()) beginning += '\n';
        beginning += document.substr(0, character_start(document, shown_bytes));
    }
    return {.documents = corpus.documents.size(),
            .bytes = total_bytes(corpus.documents),
            .beginning = beginning,
            .skipped = corpus.skipped};
}

/// The first few words of the text, which every sample continues.
std::string opening_words(std::string_view text) {
    constexpr size_t longest = 20;
    text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
    text = text.substr(0, character_start(text, longest));
    const size_t line_end = text.find('\n');
    return std::string(text.substr(0, line_end != std::string_view::npos ? line_end + 1 : text.rfind(' ')));
}

/// Unless the user sets the width, the planner fits the model to whichever device is faster at a usual one.
gpu::Device& device_to_train_on(JobContext& job, const DeviceChoice& choice, const TrainOptions& options) {
    Workload workload;
    if (!options.config_file.empty()) workload.width = read_hf_config(options.config_file).width;
    workload.width = std::max<size_t>(options.width.value_or(workload.width), 1);
    if (options.batch && options.context)
        workload.tokens = std::clamp<size_t>(*options.batch * *options.context, 1, workload.tokens);
    return job.workspace.devices().choose(choice, workload);
}

Planner planner_for(JobContext& job, const TrainOptions& options, size_t text_bytes, gpu::Device& device) {
    return {options, text_bytes, device.info(),
            options.duration.steps ? 0 : job.workspace.devices().flops_per_second(device)};
}

struct SplitText {
    event::TextRead description;
    Documents training;
    Documents validation;
};

SplitText read_and_split(const request::Train& request, const std::stop_token& stop) {
    Corpus corpus = read_corpus(request.text, stop);
    SplitText text{.description = describe(corpus), .training = std::move(corpus.documents)};
    text.validation =
        request.validation_file.empty()
            ? take_validation(text.training)
            : read_corpus({.files = {request.validation_file}, .encoding = request.text.encoding}, stop).documents;
    return text;
}

/// Learns the tokenizer from the training part alone, writes the run's text, and plans for it.
Plan tokenize_and_plan(const SplitText& text, const Planner& planner, bool infill, const RunFolder& folder,
                       const std::stop_token& stop) {
    Tokenizer tokenizer = learn_tokenizer(text.training, planner.tokenizer(), planner.vocabulary(), stop);
    if (infill) tokenizer = with_gap_tokens(tokenizer);
    // The end of text in front teaches how a document starts. Validation needs it only to have something to predict.
    Tokens training = tokenizer.encode_documents(text.training, stop);
    training.insert(training.begin(), Tokenizer::end_of_text);
    Tokens validation = tokenizer.encode_documents(text.validation, stop);
    if (validation.size() == 1) validation.insert(validation.begin(), Tokenizer::end_of_text);

    Plan plan = planner.plan(tokenizer.size(), training.size(), recipe::novelty_of(training));
    plan.settings.text.documents = text.training.size();
    plan.settings.sample_prompt = opening_words(text.training.front());
    folder.write_text(tokenizer, training, validation);
    return plan;
}

Job prepare(JobContext& job, const request::Train& request, gpu::Device& device, const RunFolder& folder, Plan& plan) {
    auto reading = on_worker([&] { return read_and_split(request, job.stop); });
    co_yield reading;
    const SplitText text = reading.get();
    job.emit(text.description);

    const Planner planner = planner_for(job, request.options, total_bytes(text.training), device);
    auto tokenizing =
        on_worker([&] { return tokenize_and_plan(text, planner, request.options.infill, folder, job.stop); });
    co_yield tokenizing;
    plan = tokenizing.get();
}

/// `auto` means the device that the run was on, if it is still there. There it has the same kernels, if they still
/// work.
gpu::Device& device_to_resume_on(Devices& devices, const Run& run, DeviceChoice choice) {
    const Workload workload{.width = run.settings.model.width};
    if (choice.id == "cpu" || (choice.id == "auto" && run.device_id == "cpu"))
        return devices.choose({.id = "cpu", .threads = choice.threads});
    for (const gpu::DeviceInfo& former : devices.list()) {
        if (former.kind == gpu::DeviceKind::cpu || former.id != run.device_id || former.name != run.device_name)
            continue;
        if (choice.id == "auto") choice.id = former.id;
        const std::vector<std::string> usable = former.features();
        const auto is_usable = [&](const std::string& feature) { return std::ranges::count(usable, feature) > 0; };
        const std::vector<std::string>& used = run.settings.kernels;
        if (!choice.kernels && devices.offer_for(choice.id).info.id == former.id && !used.empty() &&
            std::ranges::all_of(used, is_usable))
            choice.kernels = used;
    }
    return devices.choose(choice, workload);
}

/// The micro-batch stays, for the sake of the same rounding, unless the device is another or has less room now.
void refit(Run& run, const gpu::DeviceInfo& device) {
    RunSettings& settings = run.settings;
    if (!has_precision(device, settings.precision)) settings.precision = precision_on(device, Precision::automatic);
    if (device.name != run.device_name) settings.micro_batch = 0;
    try {
        fit_to_device(settings, device);
    } catch (const std::runtime_error&) {
        settings.micro_batch = 0;
        fit_to_device(settings, device);
    }
}

}  // namespace

Job perform(JobContext& job, const request::PreviewText& request) {
    auto reading = on_worker([&] { return describe(read_corpus(request.text, job.stop)); });
    co_yield reading;
    job.emit(reading.get());
}

Job perform(JobContext& job, const request::ProposePlan& request) {
    throw_if_cancelled(job.stop);
    gpu::Device& device = device_to_train_on(job, request.device, request.options);
    const size_t training_bytes = request.text_bytes - validation_bytes(request.text_bytes);
    job.emit(event::PlanProposed{.plan = planner_for(job, request.options, training_bytes, device).estimate(),
                                 .device_name = device.info().name});
    co_return;
}

Job perform(JobContext& job, const request::Train& request) {
    throw_if_cancelled(job.stop);
    Library& library = job.workspace.library();
    library.check_new_name(request.name);
    job.workspace.close_models();
    gpu::Device& device = device_to_train_on(job, request.device, request.options);

    library.remove_unfinished_folders();
    NewRunFolder new_folder(library.runs_folder());
    const RunFolder folder(new_folder.path());
    const auto lock = folder.lock(request.name);
    Plan plan;
    co_yield prepare(job, request, device, folder, plan);
    throw_if_cancelled(job.stop);

    // The run enters the library only once its model is on the device, so a failure leaves nothing half made.
    TrainingSession session(
        job, device,
        {.name = request.name, .folder = new_folder.path(), .settings = plan.settings, .schedule = {.end = plan.end}});
    session.add_to_library();
    new_folder.keep();
    co_yield session.train();
}

Job perform(JobContext& job, const request::Resume& request) {
    throw_if_cancelled(job.stop);
    validate(request.more);
    job.workspace.close_models();
    Library& library = job.workspace.library();
    const auto lock = RunFolder(library.run(request.run).folder).lock(request.run);
    Run run = library.run(request.run);  // Again, now that no one else can change it.
    const bool adds = request.more.steps || request.more.minutes;
    if (run.status == RunStatus::finished && !adds) {
        job.emit(event::RunAdvanced{.run = run});
        co_return;
    }

    gpu::Device& device = device_to_resume_on(job.workspace.devices(), run, request.device);
    refit(run, device.info());

    const std::vector<Checkpoint> checkpoints = library.checkpoints(run.id);
    run.now = checkpoints.empty() ? Moment{} : checkpoints.back().at;
    if (request.more.steps) run.schedule = {.start = run.now, .end = {.step = run.now.step + *request.more.steps}};
    if (request.more.minutes)
        run.schedule = {.start = run.now, .end = {.seconds = run.now.seconds + *request.more.minutes * 60}};
    TrainingSession session(job, device, run);
    co_yield session.train();
}

}  // namespace parrotlet
