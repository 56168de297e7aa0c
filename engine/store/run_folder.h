// The files of one run: its tokenizer or the model that it started from, its text as tokens, and its checkpoints.
#pragma once

#include "engine/formats/model_file.h"
#include "engine/progress.h"
#include "engine/text/marks.h"
#include "engine/train/optimizer.h"
#include "system/files.h"

namespace parrotlet {

/// A copy of all that a step changes, so that it can be written while training goes on.
struct Snapshot {
    Snapshot(const Model& model, const Optimizer& optimizer);

    [[nodiscard]] bool is_finite() const;

    Layout layout;
    std::vector<float> weights, first_moments, second_moments, state;
};

/// `general` is text like that which a fine-tuned model came knowing.
enum class TextPart : std::uint8_t { training, validation, general };

/// Its tokens are mapped, and have been checked.
struct StoredText {
    system::MappedFile token_file;
    std::optional<system::MappedFile> mark_file;
    std::vector<size_t> starts;  ///< The places with that mark.

    [[nodiscard]] TokenSpan tokens() const { return token_file.values<Token>(); }
    [[nodiscard]] MarkedText marked() const {
        return {.tokens = tokens(), .marks = mark_file ? mark_file->values<Mark>() : std::span<const Mark>()};
    }
    /// Lets what has been read of a large text leave this process's memory.
    void release() const;
};

class RunFolder {
public:
    explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

    /// Held by whoever trains the run. Throws, naming the run, if someone does.
    [[nodiscard]] std::unique_ptr<system::FileLock> lock(const std::string& run_name) const;
    [[nodiscard]] bool is_locked() const;
    /// Only if it is idle, not new, and has no checkpoint, so that even a lost database costs no model.
    void remove_if_abandoned() const;

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

    /// The run keeps a model that it starts from, so that it never depends on the original. `may_link` shares the
    /// files' space, and is for those that no one changes.
    void copy_base(const std::filesystem::path& model, bool may_link, SharedProgress& progress,
                   const std::stop_token& stop) const;
    void write_base(const ModelFile& model) const;
    [[nodiscard]] ModelFile open_base() const;
    /// Takes from another run its text, its tokenizer or base, and its weights at that step.
    void copy_run(const RunFolder& other, size_t step, SharedProgress& progress, const std::stop_token& stop) const;

    /// For a run from scratch.
    void write_tokenizer(const Tokenizer& tokenizer) const;
    [[nodiscard]] Tokenizer read_tokenizer(const RunSettings& settings) const;
    /// The same, given the `base` if the run has one.
    [[nodiscard]] Tokenizer read_tokenizer(const RunSettings& settings, const std::optional<ModelFile>& base) const;

    using WriteText = std::function<void(MarkedText)>;
    void write_tokens(TextPart part, const std::function<void(const WriteText&)>& produce) const;
    [[nodiscard]] StoredText read_tokens(TextPart part, size_t vocabulary) const;
    /// Unchecked.
    [[nodiscard]] system::MappedFile map_training() const;

    void write_checkpoint(size_t step, const Snapshot& snapshot) const;
    [[nodiscard]] ModelFile open_checkpoint(size_t step, const RunSettings& settings) const;
    /// Throws Damaged unless they are as they were written.
    void check_weights(size_t step) const;
    void read_weights(size_t step, Model& model) const;
    /// False if the checkpoint has only its weights.
    [[nodiscard]] bool read_optimizer(size_t step, const Layout& layout, const Optimizer& optimizer) const;

    [[nodiscard]] size_t bytes() const;
    [[nodiscard]] size_t checkpoint_bytes(size_t step) const;
    /// Removes every checkpoint file but the weights of these steps, and the optimisers of the last two.
    void keep_only(const std::vector<size_t>& steps) const;

private:
    [[nodiscard]] Tokenizer read_own_tokenizer() const;
    [[nodiscard]] std::filesystem::path text_file(TextPart part, std::string_view kind) const;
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
