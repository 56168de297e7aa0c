// What the jobs share, on the engine thread: the library, the devices, and the models that are open.
#pragma once

#include "engine/formats/model_file.h"
#include "engine/jobs/devices.h"
#include "engine/jobs/job.h"
#include "engine/sample/decoder.h"
#include "engine/store/library.h"

namespace parrotlet {

struct OpenModel {
    RunId run = 0;  ///< Zero for an imported model.
    size_t step = 0;
    Model model;
    Tokenizer tokenizer;
    RunSettings settings;  ///< Of a run.
    ImportedModel imported;
    /// Kept from one reply to the next, for its cache. A reply takes it away meanwhile.
    mutable std::unique_ptr<Decoder> idle_decoder;
};

/// What a model's name stands for. Reading it needs neither the library nor a device, so a worker can.
struct ModelLocation {
    std::optional<Run> run;
    Checkpoint checkpoint;
    std::vector<size_t> other_steps;  ///< Of the run's checkpoints, to offer if this one is damaged.
    std::string name;
    std::filesystem::path path;  ///< Of an imported model.

    [[nodiscard]] ModelFile read() const;
    [[nodiscard]] Tokenizer read_tokenizer() const;
    /// An imported model, for the library's list.
    [[nodiscard]] ImportedModel describe(const ModelFile& file) const;
};

ModelLocation location_of_file(const std::filesystem::path& path);

/// How much a model will be used, which decides its device.
struct ModelUse {
    size_t tokens = 0;
    size_t at_once = 1;
};

class Workspace {
public:
    explicit Workspace(std::filesystem::path home) : home_(std::move(home)) {}

    /// Opened on first use, so that a fault in it is a job's error.
    Library& library();
    /// The library's folder, once that has been asked for.
    [[nodiscard]] const std::filesystem::path& home() const { return home_; }
    Devices& devices() { return devices_; }

    /// A run's name comes before a download's id, and that before a path. Throws if it is none of them.
    ModelLocation locate(const std::string& model, bool needs_weights = true);

    /// The latest model stays open, so that a conversation need not load it, or read itself, again at each turn. So
    /// does one more that answers beside it.
    Job open_model(ModelChoice choice, ModelUse use, std::stop_token stop, std::shared_ptr<const OpenModel>& open);
    /// The same for a file that has been read.
    Job load_model(const ModelFile& file, ModelChoice choice, ModelUse use, std::stop_token stop,
                   std::optional<Model>& model);
    void close_models() { latest_ = {}; }
    void abandon_gpus() {
        close_models();
        devices_.abandon_gpus();
    }

    /// Makes its run's name stand for this model, for as long as the trainer holds it.
    void set_live_model(const std::shared_ptr<const OpenModel>& model) { live_model_ = model; }

private:
    struct Latest {
        ModelChoice choice;
        std::filesystem::file_time_type changed;
        std::shared_ptr<const OpenModel> model;
    };

    std::filesystem::path home_;
    std::optional<Library> library_;
    Devices devices_;
    std::weak_ptr<const OpenModel> live_model_;
    std::array<Latest, 2> latest_;  ///< For each seat.
};

}  // namespace parrotlet
