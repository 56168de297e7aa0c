// The jobs that check a device, and time the real trainer, on random weights and tokens, and the tokenizer.
#include <algorithm>
#include <cmath>

#include "engine/data/sources.h"
#include "engine/error.h"
#include "engine/formats/hf_config.h"
#include "engine/jobs/jobs.h"
#include "engine/jobs/timings.h"
#include "engine/train/trainer.h"

namespace parrotlet {
namespace {

/// `timed` comes with its settings, and gets the rest.
Job time_steps(JobContext& job, gpu::Device& device, double seconds, const std::shared_ptr<gpu::Profiler>& profiler,
               event::Timed& timed) {
    RunSettings& settings = timed.settings;
    Model model(device, settings.model, data_type_of(settings.precision));
    model.set_weights(initial_weights(model.layout(), settings.seed));
    std::optional<Trainer> trainer;
    device.with_profiler(profiler, [&] { trainer.emplace(model, settings); });
    const Tokens text = random_tokens(16 * settings.tokens_per_step(), settings.model.vocabulary);
    ShuffledWindows windows(text, settings.model.context, settings.seed);

    // As in a run, a step's result is read once the next is under way.
    Timings steps(seconds);
    std::future<StepResult> previous;
    size_t step = 0;
    for (; !steps.enough(); ++step) {
        if (profiler && step == 1) profiler->take();
        const auto start = gpu::Clock::now();
        trainer->begin_step(windows.batch(step, settings.batch), step);
        do {
            throw_if_cancelled(job.stop);
            co_yield next_turn;
        } while (!trainer->advance(end_of_turn()));
        if (auto result = std::exchange(previous, trainer->finish_step(1e-4)); result.valid()) result.get();
        steps.add_since(start);
    }
    if (!std::isfinite(previous.get().loss)) fail("the loss on {} is not finite", timed.device_name);
    if (profiler) {
        timed.profile = profiler->take(step - 1);
    } else {
        timed.tokens_per_second = steps.per_second(settings.tokens_per_step());
    }
}

/// Timing each kernel slows a step, so the profile is of further steps.
Job time_training(JobContext& job, gpu::Device& device, RunSettings settings, double seconds, bool profiles) {
    settings.weight_decay = 0.1;
    settings.precision = precision_on(device.info(), settings.precision);
    settings.parameters = Layout(settings.model).count;
    const size_t bytes = fit_to_device(settings, device.info());
    event::Timed timed{.device_name = device.info().name, .settings = settings, .memory_bytes = bytes};
    co_yield time_steps(job, device, seconds, nullptr, timed);
    const auto profiler = std::make_shared<gpu::Profiler>();
    if (profiles) co_yield time_steps(job, device, seconds / 2, profiler, timed);
    job.emit(timed);
}

/// The 12m shape on a real GPU, and the 1m one elsewhere.
RunSettings settings_to_check(const gpu::DeviceInfo& device) {
    RunSettings settings{.model = {.architecture = Architecture::llama,
                                   .vocabulary = 65,
                                   .layers = 4,
                                   .width = 128,
                                   .inner_width = 352,
                                   .heads = 4,
                                   .kv_heads = 4,
                                   .head_size = 32,
                                   .context = 64},
                         .batch = 12,
                         .optimizer = OptimizerKind::muon,
                         .precision = Precision::automatic};
    if (device.is_real_gpu()) {
        settings.model = {.architecture = Architecture::llama,
                          .vocabulary = 4096,
                          .layers = 6,
                          .width = 384,
                          .inner_width = 1024,
                          .heads = 6,
                          .kv_heads = 6,
                          .head_size = 64,
                          .context = 256};
        settings.batch = device.kind == gpu::DeviceKind::discrete_gpu ? 64 : 8;
    }
    return settings;
}

}  // namespace

Job perform(JobContext& job, const request::Check& request) {
    Devices& devices = job.workspace.devices();
    DeviceChoice choice = request.device;
    if (choice.id == "auto") choice.id = devices.list().size() > 1 ? "vulkan" : "cpu";
    event::DeviceChecked checked;
    if (choice.id == "cpu") {
        checked.offer.info = devices.choose(choice).info();
    } else {
        checked.tuning = devices.tune(choice);
        checked.offer = devices.offer_for(choice.id);
    }
    job.emit(checked);
    co_yield next_turn;
    gpu::Device& device = devices.choose(choice);
    co_yield time_training(job, device, settings_to_check(device.info()), 1, true);
}

Job perform(JobContext& job, const request::BenchTraining& request) {
    const request::Benchmark& benchmark = request.benchmark;
    const RunSettings settings{.model = read_hf_config(benchmark.config_file),
                               .batch = request.batch,
                               .optimizer = request.optimizer,
                               .precision = benchmark.precision};
    const Workload workload{.tokens = std::min(settings.tokens_per_step(), Workload().tokens),
                            .width = settings.model.width};
    co_yield time_training(job, job.workspace.devices().choose(benchmark.device, workload), settings, benchmark.seconds,
                           request.profile);
}

Job perform(JobContext& job, const request::BenchTokenizer& request) {
    auto timing = on_worker([&] {
        std::vector<std::string> text;
        Survey survey;
        SharedProgress progress;
        read_source(
            request.text, survey, [&](const Document& document) { text.push_back(document.text); }, progress, job.stop);
        const auto start = gpu::Clock::now();
        const Tokenizer tokenizer = learn_tokenizer(text, TokenizerKind::bpe, request.vocabulary, job.stop);
        const double learning = seconds_since(start);
        const size_t tokens =
            tokenizer.encode_texts({text.begin(), text.end()}, Tokenizer::end_of_text, job.stop).size();
        return event::TokenizerTimed{
            .learning_seconds = learning, .encoding_seconds = seconds_since(start) - learning, .tokens = tokens};
    });
    co_yield timing;
    job.emit(timing.get());
}

}  // namespace parrotlet
