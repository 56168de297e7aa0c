// The job that times reading a prompt and writing a reply, with the real loader, decoder and sampler.
#include "engine/error.h"
#include "engine/formats/export.h"
#include "engine/formats/hf_config.h"
#include "engine/jobs/jobs.h"
#include "engine/jobs/timings.h"
#include "engine/sample/sampler.h"

namespace parrotlet {
namespace {

constexpr size_t reply_length = 128;

size_t prompt_length(size_t depth) {
    return depth == 0 ? 256 : depth;
}

/// As an export of that type would be. The tensors of a type share their bytes, and repeat after a million numbers.
ModelFile random_file(const ModelConfig& config, ElementType type) {
    Random random(0, Purpose::weights);
    std::vector<float> values(1 << 20);
    for (float& value : values) value = static_cast<float>((random.uniform() - 0.5) * 0.07);

    ModelFile::Contents contents{.config = config, .naming = Naming::gguf};
    contents.vocabulary.entries.resize(config.vocabulary);
    const auto memory = std::make_shared<std::map<ElementType, std::vector<std::byte>>>();
    for (const Part& part : parts_of(config, contents.naming)) {
        const ElementType own = type_for(part, config, ExportFormat::gguf, type);
        contents.tensors[part.name] = {.type = own, .shape = part.shape()};
        std::vector<std::byte>& bytes = (*memory)[own];
        if (bytes.empty()) bytes = encode(own, values);
        const size_t made = bytes.size();
        bytes.resize(std::max(made, stored_bytes(own, part.shape())));
        const size_t period = format_of(own).bytes_for(values.size());
        for (size_t index = made; index < bytes.size(); ++index) bytes[index] = bytes[index - period];
    }
    for (auto& [name, tensor] : contents.tensors) tensor.bytes = memory->at(tensor.type);
    contents.memory = memory;
    return ModelFile(std::move(contents));
}

ModelFile file_to_time(Workspace& workspace, const request::BenchGeneration& request) {
    if (!request.benchmark.config_file.empty()) {
        ModelConfig config = read_hf_config(request.benchmark.config_file);
        config.context = prompt_length(request.depth) + reply_length;
        return random_file(config, request.type.value_or(ElementType::f32));
    }
    ModelFile file = workspace.locate(request.model_name).read();
    if (request.depth > file.config().context)
        fail("the depth is past the model's context of {}", file.config().context);
    return file;
}

class Rehearsal {
public:
    Rehearsal(const Model& model, const Tokenizer& tokenizer, size_t depth)
        : decoder(model),
          depth_(depth),
          text_(random_tokens(std::min(prompt_length(depth), model.config().context), model.config().vocabulary)),
          sampler_({.seed = 0}, tokenizer, {}) {}

    /// It differs from the one before in its first token, so that none of it is in the cache.
    size_t start_prompt() {
        text_.front() = text_.front() == 0 ? 1 : 0;
        return decoder.start(text_);
    }
    void start_reply() { decoder.start(TokenSpan(text_).first(std::max<size_t>(depth_, 1))); }
    void draw() { decoder.append(sampler_.draw(sampler_.narrow(decoder.logits()))); }

    Decoder decoder;

private:
    size_t depth_;
    Tokens text_;
    Sampler sampler_;
};

Job time_passes(JobContext& job, Rehearsal& rehearsal, bool reads, double seconds, double& speed) {
    Timings timings(seconds);
    size_t tokens = reply_length;
    const size_t draws = reads ? 1 : reply_length;
    while (!timings.enough()) {
        const auto start = gpu::Clock::now();
        if (reads) {
            tokens = rehearsal.start_prompt();
        } else {
            rehearsal.start_reply();
        }
        auto deadline = end_of_turn();
        for (size_t drawn = 0; drawn < draws; ++drawn) {
            for (; !rehearsal.decoder.advance(deadline); deadline = end_of_turn()) {
                throw_if_cancelled(job.stop);
                co_yield next_turn;
            }
            rehearsal.draw();
        }
        timings.add_since(start);
    }
    speed = timings.per_second(tokens);
}

void profile_generation(const Model& model, const Tokenizer& tokenizer, size_t depth, event::GenerationTimed& timed) {
    const auto profiler = std::make_shared<gpu::Profiler>();
    model.device().with_profiler(profiler, [&] {
        Rehearsal rehearsal(model, tokenizer, depth);
        for (size_t pass = 0; pass < 2; ++pass) {  // The first warms up.
            rehearsal.start_prompt();
            rehearsal.decoder.advance();
            timed.prompt_profile = profiler->take();
        }
        rehearsal.start_reply();
        for (size_t drawn = 0; drawn < reply_length; ++drawn) {
            rehearsal.decoder.advance();
            rehearsal.draw();
        }
        timed.token_profile = profiler->take(reply_length);
    });
}

}  // namespace

Job perform(JobContext& job, const request::BenchGeneration& request) {
    const ModelFile file = file_to_time(job.workspace, request);
    const ModelChoice choice{
        .name = "the model",
        .device = request.benchmark.device,
        .precision = request.type == ElementType::f32 ? Precision::f32 : request.benchmark.precision};
    std::optional<Model> loaded;
    co_yield job.workspace.load_model(file, choice, {.tokens = std::numeric_limits<size_t>::max()}, job.stop, loaded);
    const Model& model = loaded.value();
    event::GenerationTimed timed{.device_name = model.device().info().name};
    Rehearsal rehearsal(model, file.tokenizer(), request.depth);
    const double seconds = request.benchmark.seconds / 2;
    co_yield time_passes(job, rehearsal, true, seconds, timed.prompt_tokens_per_second);
    co_yield time_passes(job, rehearsal, false, seconds, timed.tokens_per_second);
    if (request.profile) profile_generation(model, file.tokenizer(), request.depth, timed);
    job.emit(timed);
}

}  // namespace parrotlet
