#include "engine/jobs/workspace.h"

#include <fmt/format.h>

#include "engine/error.h"
#include "engine/real.h"
#include "engine/store/run_folder.h"
#include "engine/train/planner.h"
#include "engine/train/trainer.h"

namespace parrotlet {
namespace {

size_t choose_step(const std::vector<Checkpoint>& checkpoints, const std::string& run, const std::string& wanted) {
    if (checkpoints.empty()) fail("\"{}\" has no checkpoint yet; let it train a little longer", run);
    if (wanted.empty()) return best_of(checkpoints).at.step;
    if (wanted == "last") return checkpoints.back().at.step;
    std::vector<size_t> steps;
    for (const Checkpoint& checkpoint : checkpoints) {
        if (std::to_string(checkpoint.at.step) == wanted) return checkpoint.at.step;
        steps.push_back(checkpoint.at.step);
    }
    fail(R"("{}" has no checkpoint "{}"; it has {} and last)", run, wanted, fmt::join(steps, ", "));
}

}  // namespace

Library& Workspace::library() {
    if (!library_) library_.emplace(home_.empty() ? default_home() : home_);
    return *library_;
}

Workspace::Reference Workspace::resolve(const std::string& model) {
    const size_t at = model.rfind('@');
    if (at == std::string::npos || library().find_run(model)) return {.run = library().run(model)};
    return {.run = library().run(model.substr(0, at)), .checkpoint = model.substr(at + 1)};
}

std::shared_ptr<const OpenModel> Workspace::open_model(const ModelChoice& choice, size_t tokens, size_t at_once) {
    const auto [run, checkpoint] = resolve(choice.name);
    if (auto live = live_model_.lock(); live && live->run == run.id && checkpoint.empty()) return live;

    gpu::Device& device = devices_.choose(choice.device, {.tokens = at_once,
                                                          .width = run.settings.model.width,
                                                          .flops = 2 * real(run.settings.parameters) * real(tokens)});
    const gpu::DataType precision = data_type_of(precision_for_use(device.info(), choice.precision));
    const RunFolder folder(run.folder);
    auto open = std::make_shared<OpenModel>(OpenModel{.run = run.id,
                                                      .model = Model(device, run.settings.model, precision),
                                                      .tokenizer = folder.read_tokenizer(),
                                                      .documents_learned = run.settings.text.documents});
    open->step = choose_step(library().checkpoints(run.id), run.name, checkpoint);
    folder.read_weights(open->step, open->model);
    return open;
}

Tokenizer Workspace::open_tokenizer(const std::string& model) {
    return RunFolder(resolve(model).run.folder).read_tokenizer();
}

}  // namespace parrotlet
