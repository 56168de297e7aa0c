#include "engine/jobs/trainee.h"

#include "engine/error.h"
#include "engine/train/trainer.h"

namespace parrotlet {
namespace {

Loader loader_for(const ModelFile& base, gpu::Device& device, Precision precision, bool is_exact) {
    return {base, device, data_type_of(precision), is_exact ? Holding::exact : Holding::compact};
}

Job copy_weights(JobContext& job, const ModelFile& base, Model& model) {
    const std::vector<Parameter>& trained = model.layout().parameters;
    for (const Part& part : base.parts()) {
        const auto own = std::ranges::find(trained, part.parameter.name, &Parameter::name);
        if (own == trained.end()) continue;
        base.read(part, [&](size_t offset, std::span<const float> values) {
            model.master()
                .slice_columns(own->offset + offset - part.parameter.offset, values.size())
                .write_floats(values);
        });
        throw_if_cancelled(job.stop);
        co_yield next_turn;
    }
    model.round_weights();
}

}  // namespace

RunFiles::RunFiles(const Run& run)
    : base(run.settings.is_fine_tuning() ? std::optional(RunFolder(run.folder).open_base()) : std::nullopt),
      tokenizer(RunFolder(run.folder).read_tokenizer(run.settings, base)),
      training(RunFolder(run.folder).read_tokens(TextPart::training, tokenizer.size())),
      validation(RunFolder(run.folder).read_tokens(TextPart::validation, tokenizer.size())) {
    if (training.tokens().size() != run.settings.text.tokens || run.settings.converses() == training.starts.empty())
        fail("the text in {} is damaged", run.folder.string());
    if (!base) return;
    const StoredText stored = RunFolder(run.folder).read_tokens(TextPart::general, tokenizer.size());
    general.assign(stored.tokens().begin(), stored.tokens().end());
}

size_t frozen_bytes(const ModelFile& base, gpu::Device& device, Precision precision, bool is_exact) {
    return loader_for(base, device, precision, is_exact).bytes();
}

Job open_trainee(JobContext& job, gpu::Device& device, const Run& run, const RunFiles& files,
                 std::shared_ptr<OpenModel>& open) {
    const RunSettings& settings = run.settings;
    ModelConfig config = settings.model;
    NamedSlabs frozen;
    if (files.base) config.rope_scaling = files.base->config().rope_scaling;
    if (files.base && !settings.trainable.is_everything()) {
        Loader loader = loader_for(*files.base, device, settings.precision, settings.origin.is_exact);
        while (!loader.advance(end_of_turn())) {
            throw_if_cancelled(job.stop);
            co_yield next_turn;
        }
        frozen = loader.weights();
    }
    open = std::make_shared<OpenModel>(
        OpenModel{.run = run.id,
                  .step = run.now.step,
                  .model = Model(device, config, data_type_of(settings.precision), settings.trainable, frozen),
                  .tokenizer = files.tokenizer,
                  .settings = settings});
    if (run.now.step > 0) {
        RunFolder(run.folder).read_weights(run.now.step, open->model);
    } else if (files.base && settings.trainable.rank == 0) {
        co_yield copy_weights(job, *files.base, open->model);
    } else {
        open->model.set_weights(initial_weights(open->model.layout(), settings.seed));
    }
}

}  // namespace parrotlet
