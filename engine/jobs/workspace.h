// What the jobs share, on the engine thread: the library, the devices, and the model that is training.
#pragma once

#include "engine/jobs/devices.h"
#include "engine/model/model.h"
#include "engine/store/library.h"
#include "engine/text/tokenizer.h"

namespace parrotlet {

struct OpenModel {
    RunId run = 0;
    size_t step = 0;
    Model model;
    Tokenizer tokenizer;
    size_t documents_learned = 0;
};

class Workspace {
public:
    explicit Workspace(std::filesystem::path home) : home_(std::move(home)) {}

    /// Opened on first use, so that a fault in it is a job's error.
    Library& library();
    Devices& devices() { return devices_; }

    /// On the device that suits `tokens` tokens, `at_once` at a time.
    std::shared_ptr<const OpenModel> open_model(const ModelChoice& choice, size_t tokens, size_t at_once = 1);
    Tokenizer open_tokenizer(const std::string& model);

    /// Makes its run's name stand for this model, for as long as the trainer holds it.
    void set_live_model(const std::shared_ptr<const OpenModel>& model) { live_model_ = model; }

private:
    /// A model's name, taken apart.
    struct Reference {
        Run run;
        std::string checkpoint;
    };
    Reference resolve(const std::string& model);

    std::filesystem::path home_;
    std::optional<Library> library_;
    Devices devices_;
    std::weak_ptr<const OpenModel> live_model_;
};

}  // namespace parrotlet
