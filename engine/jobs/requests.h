// What a front end can ask of the engine. Each request becomes one job.
#pragma once

#include <variant>

#include "engine/data/source.h"
#include "engine/formats/export_options.h"
#include "engine/sample/sampling.h"
#include "engine/store/records.h"

namespace parrotlet {

struct DeviceChoice {
    std::string id = "auto";  ///< Or "cpu", "vulkan" or "vulkan:N".
    size_t threads = 0;       ///< Of the CPU device; zero for all.
    /// The features whose Vulkan kernels to use, in place of whatever is fastest.
    std::optional<std::vector<std::string>> kernels;

    auto operator<=>(const DeviceChoice&) const = default;
};

struct ModelChoice {
    /// NAME, NAME@last or NAME@STEP for a run; the id of a download; or a path. A plain name is the best checkpoint,
    /// or the live weights while this engine trains that run.
    std::string name;
    DeviceChoice device;
    Precision precision = Precision::automatic;
    size_t seat = 0;  ///< Zero, or one for a model that answers beside another.

    bool operator==(const ModelChoice&) const = default;
};

namespace request {

struct ListDevices {};
struct ListRuns {};

struct LoadRun {
    std::string run;
    size_t first_step = 0;  ///< Of the metrics.
};

struct SetNotes {
    RunId run = 0;
    std::string notes;
};

/// Leaves only its best and its last checkpoint.
struct PruneRun {
    std::string run;
};

/// Spares a checkpoint from its run's thinning, for a fork or a fine-tune that waits its turn.
struct KeepCheckpoint {
    std::string model;  ///< As in ModelChoice. Only NAME@STEP needs it, and any other name is ignored.
};

struct RenameRun {
    std::string run;
    std::string name;
};

struct DeleteRun {
    std::string run;
};

/// Checks a model on disk, and lists it in the library. It stays where it is.
struct AddModel {
    std::filesystem::path path;
};

struct Pull {
    std::string repository;
};

struct ListModels {};

struct RemoveModel {
    std::string model;  ///< Its name in the list, or its path.
};

struct LoadConversations {
    Speaker speaker;
};

struct Export {
    std::string model;
    ExportOptions options;
};

struct DeleteConversation {
    std::int64_t conversation = 0;
};

struct PreviewText {
    TextSource text;
    std::string base;   ///< The model whose tokens to count, if any.
    TakeDocument take;  ///< Optional. A worker calls it, since a queue of events would come to hold the whole text.
};

struct FetchCorpus {
    std::string name;
};

struct ProposePlan {
    Survey survey;
    std::string base;
    TrainOptions options;
    DeviceChoice device;
};

struct Train {
    std::string name;
    TextSource text;
    std::string base;                       ///< The model to fine-tune, named as in ModelChoice.
    std::filesystem::path validation_file;  ///< Without one, some of the text is held out.
    TrainOptions options;
    DeviceChoice device;
};

struct Resume {
    std::string run;
    Duration more;  ///< Without one, the run finishes its plan.
    DeviceChoice device;
    bool skips_damaged = false;  ///< Goes back to the latest checkpoint that is whole.
};

/// A new run that goes on from a checkpoint, with the same model and text.
struct Fork {
    std::string checkpoint;  ///< As in ModelChoice.
    std::string name;
    /// Only the duration, the optimiser and the rates count. What is left out stays as it was.
    TrainOptions options;
    std::optional<std::uint64_t> seed;
    DeviceChoice device;
};

struct Generate {
    ModelChoice model;
    std::string prompt;
    std::optional<std::string> suffix;  ///< With it, the model fills the gap after the prompt.
    Sampling sampling;
};

/// Adds an exchange to a conversation, and stores it.
struct Chat {
    ModelChoice model;
    Conversation conversation;
    std::string message;
    std::optional<std::string> suffix;  ///< With it, the model reads no more than the message and this.
    Sampling sampling;
    std::optional<Exchange> replaced;  ///< The stored one whose place this takes.
    Tokens beginning;                  ///< Of the reply.
    bool explains = false;             ///< Asks for the reply's choices.
};

/// The choices by which the model, as it is now, would have come to the last reply of the dialogue.
struct Explain {
    ModelChoice model;
    Dialogue dialogue;
};

struct Inspect {
    ModelChoice model;
    std::string text;
};

/// Its shape and its tokens, without loading its weights.
struct DescribeModel {
    std::string model;
};

struct FindCopies {
    std::string run;
    std::string text;
};

struct ListCheckpoints {
    std::string run;
};

struct RenameConversation {
    std::int64_t conversation = 0;
    std::string title;
};

struct Evaluate {
    ModelChoice model;
    std::filesystem::path file;
    std::string encoding;
};

struct Tokenize {
    std::string model;
    std::filesystem::path file;
    std::string encoding;
};

struct Benchmark {
    std::filesystem::path config_file;
    DeviceChoice device;
    Precision precision = Precision::automatic;
    double seconds = 5;
};

struct BenchTraining {
    Benchmark benchmark;
    size_t batch = 1;
    OptimizerKind optimizer = OptimizerKind::adamw;
    bool profile = false;
};

/// Tests a device's kernels, and then profiles training on it.
struct Check {
    DeviceChoice device;
};

/// Of a model, or else of random weights with the benchmark's shape.
struct BenchGeneration {
    Benchmark benchmark;
    std::string model_name;
    std::optional<ElementType> type;
    size_t depth = 0;  ///< If given, the prompt is this long and the reply follows it.
    bool profile = false;
};

struct BenchTokenizer {
    TextSource text;
    size_t vocabulary = 4096;
};

}  // namespace request

using Request =
    std::variant<request::ListDevices, request::ListRuns, request::LoadRun, request::RenameRun, request::DeleteRun,
                 request::AddModel, request::Pull, request::ListModels, request::RemoveModel,
                 request::LoadConversations, request::Export, request::DeleteConversation, request::PreviewText,
                 request::FetchCorpus, request::ProposePlan, request::Train, request::Resume, request::Fork,
                 request::SetNotes, request::PruneRun, request::KeepCheckpoint, request::Generate, request::Chat,
                 request::Explain, request::Inspect, request::DescribeModel, request::FindCopies,
                 request::ListCheckpoints, request::RenameConversation, request::Evaluate, request::Tokenize,
                 request::Check, request::BenchTraining, request::BenchGeneration, request::BenchTokenizer>;

}  // namespace parrotlet
