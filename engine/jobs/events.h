// What the engine tells a front end about a job. The last event of every job is `Ended`.
#pragma once

#include <variant>

#include "engine/data/source.h"
#include "engine/formats/export_options.h"
#include "engine/model/inspection.h"
#include "engine/progress.h"
#include "engine/sample/sampling.h"
#include "engine/store/records.h"
#include "engine/text/copies.h"
#include "engine/train/planner.h"
#include "gpu/vulkan/tuning.h"

namespace parrotlet {

/// What a front end can offer for a job that has failed. The error ends by saying it in words.
enum class Remedy : std::uint8_t { none, cpu, earlier_checkpoint };

namespace event {

struct DevicesListed {
    std::vector<gpu::DeviceInfo> devices;
};

/// Any job may be the first to use a GPU. Its kernels are then tested and timed, which takes some seconds.
struct TuningBegan {
    std::string device_name;
};

struct DeviceChecked {
    gpu::vulkan::Offer offer;  ///< Of the CPU, it has only the info.
    gpu::vulkan::Tuning tuning;
};

struct RunsListed {
    std::vector<Run> runs;
};

/// There is one for each so many metrics, so that a long run holds up no one.
struct RunLoaded {
    Run run;
    std::vector<Metric> metrics;
    std::vector<Sample> samples;
    std::vector<Checkpoint> checkpoints;
    std::string notes;
};

struct ModelsListed {
    std::vector<ImportedModel> models;
};

struct ModelAdded {
    ImportedModel model;
};

struct ConversationsLoaded {
    std::vector<Conversation> conversations;
};

/// Several times a second during a download, an export or the reading of a text.
struct Progressed {
    Progress progress;
};

struct Exported {
    ExportReport report;
};

struct TextRead {
    Survey survey;
    size_t tokens = 0;  ///< An estimate, and only in a preview.
};

struct CorpusFetched {
    std::filesystem::path path;
};

struct PlanProposed {
    Plan plan;
    size_t tokens = 0;  ///< Of the whole text.
    std::string device_name;
};

/// Several times a second during training, with the metrics and samples that are new or have changed.
struct RunAdvanced {
    Run run;
    std::vector<Metric> metrics;
    std::vector<Sample> samples;
    double seconds_left = 0;
    size_t tokens = 0;  ///< That this job has learned from, without padding.
};

/// Something went wrong in training, and this is what is being done about it. No text means that a wait is over.
struct Setback {
    std::string text;
    bool waits = false;  ///< Until the user has put it right.
};

/// A reply has begun, from the weights at this step.
struct ModelOpened {
    size_t step = 0;  ///< Zero for an imported model.
    bool converses = false;
    size_t forgotten = 0;  ///< As in Prompt, like the next.
    bool cuts_message = false;
};

struct Inspected {
    size_t step = 0;
    std::shared_ptr<const Inspection> inspection;  ///< Shared, since it can be tens of megabytes.
};

struct ModelDescribed {
    ModelConfig config;
    std::vector<std::string> tokens;  ///< As they can be shown.
};

struct CopiesFound {
    std::vector<Copy> copies;
};

struct CheckpointsListed {
    std::vector<Checkpoint> checkpoints;
    std::vector<size_t> bytes;  ///< Of each.
    size_t all_bytes = 0;       ///< Of the run's folder.
};

struct TextWritten {
    std::string text;
    ReplySpeed speed;  ///< So far.
};

struct Replied {
    Reply reply;
    std::int64_t conversation = 0;
};

struct Evaluated {
    Score score;
    Tokens ids;
    std::vector<float> losses;  ///< Of each token but the first.
};

struct Tokenized {
    Tokens ids;
};

struct Timed {
    std::string device_name;
    double tokens_per_second = 0;
    RunSettings settings;
    size_t memory_bytes = 0;
    gpu::Profile profile;  ///< Of one step.
};

struct GenerationTimed {
    std::string device_name;
    double prompt_tokens_per_second = 0;
    double tokens_per_second = 0;

    gpu::Profile prompt_profile, token_profile;
};

struct TokenizerTimed {
    double learning_seconds = 0;
    double encoding_seconds = 0;
    size_t tokens = 0;
};

struct Ended {
    std::string error;  ///< Empty unless the job failed.
    bool cancelled = false;
    Remedy remedy = Remedy::none;
};

}  // namespace event

using Event =
    std::variant<event::DevicesListed, event::TuningBegan, event::DeviceChecked, event::RunsListed, event::RunLoaded,
                 event::ModelsListed, event::ModelAdded, event::ConversationsLoaded, event::Progressed, event::Exported,
                 event::TextRead, event::CorpusFetched, event::PlanProposed, event::RunAdvanced, event::Setback,
                 event::ModelOpened, event::TextWritten, event::Replied, event::Inspected, event::ModelDescribed,
                 event::CopiesFound, event::CheckpointsListed, event::Evaluated, event::Tokenized, event::Timed,
                 event::GenerationTimed, event::TokenizerTimed, event::Ended>;

/// Makes one visitor of several lambdas. It ignores the events that none of them takes.
template <class... Handlers>
auto on_events(Handlers... handlers) {
    struct Visitor : Handlers... {
        using Handlers::operator()...;
    };
    return [visitor = Visitor{std::move(handlers)...}](const Event& event) {
        std::visit(
            [&](const auto& kind) {
                if constexpr (requires { visitor(kind); }) visitor(kind);
            },
            event);
    };
}

}  // namespace parrotlet
