// The jobs that time the real trainer and generator, on random weights and tokens, and the tokenizer.
#include <algorithm>

#include "engine/error.h"
#include "engine/formats/hf_config.h"
#include "engine/jobs/jobs.h"
#include "engine/sample/decoder.h"
#include "engine/sample/sampler.h"
#include "engine/train/trainer.h"

namespace parrotlet {
namespace {

Tokens random_tokens(size_t count, size_t vocabulary) {
    Random random(0, Purpose::data_order);
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random.below(vocabulary));
    return tokens;
}

/// Collects timings until there are enough. The first only warms up.
class Timings {
public:
    explicit Timings(double seconds) : seconds_left_(seconds) {}

    void add_since(gpu::Clock::time_point start) {
        times_.push_back(seconds_since(start));
        if (times_.size() > 1) seconds_left_ -= times_.back();
    }
    [[nodiscard]] bool enough() const { return times_.size() > 3 && seconds_left_ <= 0; }

    /// By the median.
    double per_second(size_t tokens) {
        std::sort(times_.begin() + 1, times_.end());
        return static_cast<double>(tokens) / times_[(times_.size() + 1) / 2];
    }

private:
    double seconds_left_;
    std::vector<double> times_;
};

}  // namespace

Job perform(JobContext& job, const request::BenchTraining& request) {
    const request::Benchmark& benchmark = request.benchmark;
    gpu::Device& chosen = job.workspace.devices().for_training(benchmark.device);
    gpu::Profiler profiler(chosen);
    gpu::Device& device = request.profile ? profiler : chosen;
    RunSettings settings{.model = read_hf_config(benchmark.config_file),
                         .batch = request.batch,
                         .optimizer = request.optimizer,
                         .weight_decay = 0.1,
                         .precision = precision_on(device.info(), benchmark.precision)};
    fit_to_device(settings, device.info());
    Model model(device, settings.model, data_type_of(settings.precision));
    model.set_weights(initial_weights(model.layout(), settings.seed));
    Trainer trainer(model, settings);
    const Tokens text = random_tokens(16 * settings.tokens_per_step(), settings.model.vocabulary);
    ShuffledWindows windows(text, settings.model.context, settings.seed);

    Timings steps(benchmark.seconds);
    size_t step = 0;
    for (; !steps.enough(); ++step) {
        if (step == 1) profiler.take();
        const auto start = gpu::Clock::now();
        trainer.begin_step(windows.batch(step, settings.batch), step);
        do {
            throw_if_cancelled(job.stop);
            co_yield next_turn;
        } while (!trainer.advance(end_of_turn()));
        trainer.finish_step(1e-4);
        steps.add_since(start);
    }
    gpu::Profile profile = profiler.take();
    for (auto& [op, cost] : profile)
        cost = {.seconds = cost.seconds / static_cast<double>(step - 1),
                .flops = cost.flops / static_cast<double>(step - 1)};
    job.emit(event::Timed{.device_name = device.info().name,
                          .tokens_per_second = steps.per_second(settings.tokens_per_step()),
                          .profile = profile});
}

Job perform(JobContext& job, const request::BenchGeneration& request) {
    constexpr size_t prompt_length = 256;
    constexpr size_t reply_length = 128;
    const request::Benchmark& benchmark = request.benchmark;
    gpu::Device& device = job.workspace.devices().for_generation(benchmark.device);
    ModelConfig config = read_hf_config(benchmark.config_file);
    config.context = prompt_length;
    Model model(device, config, data_type_of(precision_on(device.info(), benchmark.precision)));
    model.set_weights(initial_weights(model.layout(), 0));
    Decoder decoder(model);
    const Tokens prompt = random_tokens(prompt_length, config.vocabulary);
    Random random(0, Purpose::sampling);

    Timings reading(0);
    Timings writing(benchmark.seconds);
    while (!writing.enough()) {
        auto start = gpu::Clock::now();
        decoder.start(prompt);
        while (!decoder.advance()) co_yield next_turn;
        reading.add_since(start);

        start = gpu::Clock::now();
        decoder.start(TokenSpan(prompt).first(1));
        for (size_t written = 0; written < reply_length; ++written) {
            decoder.advance();
            decoder.append(draw_token(decoder.logits(), {}, random));
            throw_if_cancelled(job.stop);
            co_yield next_turn;
        }
        writing.add_since(start);
    }
    job.emit(event::Timed{.device_name = device.info().name,
                          .tokens_per_second = writing.per_second(reply_length),
                          .prompt_tokens_per_second = reading.per_second(prompt_length)});
}

Job perform(JobContext& job, const request::BenchTokenizer& request) {
    auto timing = on_worker([&] {
        const Documents text = read_corpus(request.text, job.stop).documents;
        const auto start = gpu::Clock::now();
        const Tokenizer tokenizer = learn_tokenizer(text, TokenizerKind::bpe, request.vocabulary, job.stop);
        const double learning = seconds_since(start);
        const size_t tokens = tokenizer.encode_documents(text, job.stop).size();
        return event::TokenizerTimed{
            .learning_seconds = learning, .encoding_seconds = seconds_since(start) - learning, .tokens = tokens};
    });
    co_yield timing;
    job.emit(timing.get());
}

}  // namespace parrotlet
