// The files of one run: its tokenizer, its text as tokens, and its checkpoints.
#pragma once

#include "engine/formats/model_file.h"
#include "engine/train/optimizer.h"
#include "system/files.h"

namespace parrotlet {

/// A copy of all that a step changes, so that it can be written while training goes on.
struct Snapshot {
    Snapshot(const Model& model, const Optimizer& optimizer);

    Layout layout;
    std::vector<float> weights, first_moments, second_moments, state;
};

struct RunText {
    Tokenizer tokenizer;
    system::MappedFile training;
    system::MappedFile validation;
};

class RunFolder {
public:
    explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

    /// Held by whoever trains the run. Throws, naming the run, if someone does.
    [[nodiscard]] std::unique_ptr<system::FileLock> lock(const std::string& run_name) const;
    [[nodiscard]] bool is_locked() const;
    /// Only if it is idle, not new, and has no checkpoint, so that even a lost database costs no model.
    void remove_if_abandoned() const;

    void write_text(const Tokenizer& tokenizer, TokenSpan training, TokenSpan validation) const;
    [[nodiscard]] RunText read_text() const;
    [[nodiscard]] Tokenizer read_tokenizer() const;
    [[nodiscard]] Tokens read_validation() const;

    void write_checkpoint(size_t step, const Snapshot& snapshot) const;
    [[nodiscard]] ModelFile open_checkpoint(size_t step, const ModelConfig& config) const;
    void read_weights(size_t step, Model& model) const;
    void read_optimizer(size_t step, const Layout& layout, const Optimizer& optimizer) const;

    /// Removes every checkpoint file but the weights of these steps, and the optimiser of the last.
    void keep_only(const std::vector<size_t>& steps) const;

private:
    [[nodiscard]] std::filesystem::path checkpoint_file(size_t step, std::string_view part) const;

    std::filesystem::path path_;
};

/// A folder for a run that is being made. Unless it is kept, it goes away again.
class NewRunFolder {
public:
    explicit NewRunFolder(const std::filesystem::path& parent);
    NewRunFolder(const NewRunFolder&) = delete;
    NewRunFolder& operator=(const NewRunFolder&) = delete;
    ~NewRunFolder();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    void keep() { kept_ = true; }

private:
    std::filesystem::path path_;
    bool kept_ = false;
};

}  // namespace parrotlet
