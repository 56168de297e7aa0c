// The user's runs, models and conversations: a SQLite database, and a folder of files for each run beside it.
// Several processes may have one library open.
#pragma once

#include "engine/store/records.h"
#include "engine/store/schema.h"

namespace parrotlet {

class Library {
public:
    explicit Library(const std::filesystem::path& home);
    ~Library();

    /// Newest first.
    std::vector<Run> runs();
    std::optional<Run> find_run(const std::string& name);
    /// Throws if there is none.
    Run run(const std::string& name);

    /// Throws unless a new run could have this name.
    void check_new_name(const std::string& name);
    [[nodiscard]] const std::filesystem::path& runs_folder() const { return runs_folder_; }
    /// Those that a process left when it was killed before its run entered the library.
    void remove_unfinished_folders();
    RunId add_run(const Run& run);
    /// A run that starts as `parent` was at that checkpoint, with its history so far. Its files are in place.
    RunId add_fork(const Run& run, RunId parent, const Checkpoint& checkpoint);
    void set_notes(RunId run, const std::string& notes);
    std::string notes(RunId run);
    /// This and the next throw if the run is training.
    void rename_run(const Run& run, const std::string& name);
    void delete_run(const Run& run);
    /// Leaves only the best and the last checkpoint. The caller holds the run's lock.
    void prune_run(const Run& run);

    /// Stores how far a run has come, with its new metrics and samples. A step that is stored already is replaced.
    void update_run(const Run& run, const std::vector<Metric>& metrics, const std::vector<Sample>& samples);
    /// Forgets the metrics, samples and checkpoints after `step`, which a resumed run makes again.
    void rewind(RunId run, size_t step);
    std::vector<Metric> metrics(RunId run, size_t first_step, size_t most);
    /// Those of the steps after which the model was tested.
    std::vector<Metric> tests(RunId run);
    std::vector<Sample> samples(RunId run);

    /// Records a checkpoint whose files are on disk, and removes all but the best, the kept and the last two.
    void add_checkpoint(const Run& run, const Checkpoint& checkpoint);
    void keep_checkpoint(RunId run, size_t step);
    /// By step.
    std::vector<Checkpoint> checkpoints(RunId run);

    /// Newest first.
    std::vector<ImportedModel> models();
    /// Where downloads go.
    [[nodiscard]] std::filesystem::path models_folder() const { return runs_folder_.parent_path() / "models"; }
    [[nodiscard]] std::filesystem::path corpora_folder() const { return runs_folder_.parent_path() / "corpora"; }
    /// Adds it, or brings up to date what is known of its path. Returns it as stored.
    ImportedModel add_model(const ImportedModel& model);
    /// With its conversations. Its files go too only if it was downloaded.
    void remove_model(const ImportedModel& model);

    /// Oldest first.
    std::vector<Conversation> conversations(Speaker speaker);
    /// Adds an exchange after those of `conversation`, in place of `replaced` if that is stored. With an id of
    /// zero, or of one that has been deleted, it stores the whole as a new conversation. Returns the id.
    std::int64_t add_exchange(Speaker speaker, const Conversation& conversation, const Exchange& exchange,
                              const std::optional<Exchange>& replaced);
    void rename_conversation(std::int64_t conversation, const std::string& title);
    void delete_conversation(std::int64_t conversation);

private:
    void drop_spare_checkpoints(const Run& run, std::ptrdiff_t latest_to_keep, SQLite::Transaction& transaction);
    std::vector<Run> runs_named(const std::optional<std::string>& name);

    std::filesystem::path runs_folder_;
    std::unique_ptr<SQLite::Database> database_;
};

/// Whether it has the form NAME@last or NAME@STEP.
bool names_a_checkpoint(std::string_view name);

/// The one with the best validation, or the last if none has been validated. There must be one.
const Checkpoint& best_of(const std::vector<Checkpoint>& checkpoints);

}  // namespace parrotlet
