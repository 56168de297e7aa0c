#include "engine/jobs/workspace.h"

#include <fmt/format.h>

#include "engine/error.h"
#include "engine/formats/loader.h"
#include "engine/real.h"
#include "engine/store/home.h"
#include "engine/store/run_folder.h"
#include "engine/train/planner.h"
#include "engine/train/trainer.h"
#include "system/machine.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;

Checkpoint choose_checkpoint(const std::vector<Checkpoint>& checkpoints, const std::string& run,
                             const std::string& wanted) {
    if (checkpoints.empty()) fail("\"{}\" has no checkpoint yet; let it train a little longer", run);
    if (wanted.empty()) return best_of(checkpoints);
    if (wanted == "last") return checkpoints.back();
    std::vector<size_t> steps;
    for (const Checkpoint& checkpoint : checkpoints) {
        if (std::to_string(checkpoint.at.step) == wanted) return checkpoint;
        steps.push_back(checkpoint.at.step);
    }
    fail(R"("{}" has no checkpoint "{}"; it has {} and last)", run, wanted, fmt::join(steps, ", "));
}

/// Of a file, or of any in a folder.
fs::file_time_type last_change(const fs::path& path) {
    std::error_code unreadable;
    fs::file_time_type latest = fs::last_write_time(path, unreadable);
    for (const fs::path& file : fs::directory_iterator(path, unreadable))
        latest = std::max(latest, fs::last_write_time(file, unreadable));
    return latest;
}

}  // namespace

ModelFile ModelLocation::read() const {
    try {
        return run ? RunFolder(run->folder).open_checkpoint(checkpoint.at.step, run->settings) : open_model_file(path);
    } catch (const Damaged& damage) {
        if (other_steps.empty()) throw;
        const auto later = std::ranges::upper_bound(other_steps, checkpoint.at.step);
        const size_t nearest = later == other_steps.begin() ? *later : *std::prev(later);
        fail("{}. The run also has a checkpoint at step {} ({}@{})", damage.what(), nearest, name, nearest);
    }
}

Tokenizer ModelLocation::read_tokenizer() const {
    return run ? RunFolder(run->folder).read_tokenizer(run->settings) : read().tokenizer();
}

ImportedModel ModelLocation::describe(const ModelFile& file) const {
    return {.name = name,
            .path = path,
            .architecture = name_of(file.config().architecture),
            .parameters = Layout(file.config()).count,
            .type = std::string(format_of(file.main_type()).name),
            .converses = converses(file.tokenizer())};
}

ModelLocation location_of_file(const fs::path& path) {
    const fs::path root = root_of_model(path);
    return {.name = (fs::is_directory(root) ? root.filename() : root.stem()).string(), .path = root};
}

Library& Workspace::library() {
    if (home_.empty()) home_ = default_home();
    if (!library_) library_.emplace(home_);
    return *library_;
}

ModelLocation Workspace::locate(const std::string& model, bool needs_weights) {
    std::error_code unreadable;
    const bool is_a_path = fs::exists(model, unreadable);
    // A run may be called me@home, and a file NAME@last.gguf.
    const bool is_one_name = library().find_run(model) || (is_a_path && !names_a_checkpoint(model));
    const size_t at = is_one_name ? std::string::npos : model.rfind('@');
    if (const std::optional<Run> run = library().find_run(model.substr(0, at))) {
        ModelLocation location{.run = run, .name = run->name};
        if (!needs_weights) return location;
        const std::vector<Checkpoint> all = library().checkpoints(run->id);
        location.checkpoint = choose_checkpoint(all, run->name, at == std::string::npos ? "" : model.substr(at + 1));
        for (const Checkpoint& each : all) location.other_steps.push_back(each.at.step);
        std::erase(location.other_steps, location.checkpoint.at.step);
        return location;
    }
    const std::vector<ImportedModel> listed = library().models();
    const auto named = [&](bool downloaded) {
        return std::ranges::find_if(
            listed, [&](const ImportedModel& each) { return each.name == model && each.downloaded == downloaded; });
    };
    if (named(true) != listed.end()) return {.name = model, .path = named(true)->path};
    if (is_a_path) {
        const ModelLocation location = location_of_file(model);
        const auto known = std::ranges::find(listed, location.path, &ImportedModel::path);
        return {.name = known != listed.end() ? known->name : location.name, .path = location.path};
    }
    if (std::ranges::count(listed, model, &ImportedModel::name) > 1)
        fail("several models are called \"{}\"; give the path of one", model);
    if (named(false) != listed.end()) return {.name = model, .path = named(false)->path};
    const bool looks_like_an_id =
        std::ranges::count(model, '/') == 1 && !model.starts_with('/') && !looks_like_a_model(model);
    if (model.starts_with('/')) fail("there is no {}; it may have been moved or deleted", model);
    fail("there is no run called \"{}\", and no such model or file{}", model,
         looks_like_an_id ? ". To download it, use the pull command" : "");
}

Job Workspace::open_model(ModelChoice choice, ModelUse use, std::stop_token stop,
                          std::shared_ptr<const OpenModel>& open) {
    const std::optional<Run> named = library().find_run(choice.name);
    if (open = live_model_.lock(); open && named && open->run == named->id) co_return;
    const ModelLocation location = locate(choice.name);
    // What is open is known by its files, since a name may come to stand for others.
    const fs::path path = location.run ? location.run->folder : location.path;
    ModelChoice files = choice;
    files.name = path / std::to_string(location.checkpoint.at.step);
    const auto changed = last_change(path);
    Latest& latest = latest_.at(choice.seat);
    if (open = latest.model; open && latest.choice == files && latest.changed == changed) co_return;
    open.reset();
    latest = {};

    auto reading = on_worker([&] { return location.read(); });
    co_yield reading;
    ModelFile file = reading.get();
    const ImportedModel description = location.describe(file);
    choice.name = location.name;
    std::optional<Model> model;
    co_yield load_model(file, choice, use, stop, model);
    open = std::make_shared<OpenModel>(OpenModel{.run = location.run ? location.run->id : 0,
                                                 .step = location.checkpoint.at.step,
                                                 .model = std::move(*model),
                                                 .tokenizer = file.take_tokenizer(),
                                                 .settings = location.run ? location.run->settings : RunSettings{},
                                                 .imported = description});
    latest = {.choice = files, .changed = changed, .model = open};
}

Job Workspace::load_model(const ModelFile& file, ModelChoice choice, ModelUse use, std::stop_token stop,
                          std::optional<Model>& model) {
    const Holding holding = choice.precision == Precision::f32 ? Holding::exact : Holding::compact;
    const ModelConfig& config = file.config();
    const size_t cache_bytes = 2 * config.layers * config.kv_width() * std::min<size_t>(config.context, 8192) * 2;
    gpu::Device& device =
        devices_.choose(choice.device, {.tokens = use.at_once,
                                        .width = config.width,
                                        .flops = 2 * real(Layout(config).active) * real(use.tokens),
                                        .bytes = Loader::likely_bytes(file, holding) / 8 * 9 + cache_bytes});
    Loader loader(file, device, data_type_of(precision_for_use(device.info(), choice.precision)), holding);
    if (loader.bytes() > device.info().memory_bytes / 10 * 9) {
        fail("{} needs {:.1f} GB of memory, and {} has {:.1f} GB", choice.name, real(loader.bytes()) / 1e9,
             device.info().name, real(device.info().memory_bytes) / 1e9);
    }
    system::return_free_memory();  // Parsing a tokenizer takes more than keeping it.
    while (!loader.advance(end_of_turn())) {
        throw_if_cancelled(stop);
        co_yield next_turn;
    }
    model.emplace(loader.model());
}

}  // namespace parrotlet
