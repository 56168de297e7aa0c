// The job for each kind of request, and what a job is given. Both the context and the request outlive it.
#pragma once

#include "engine/jobs/engine.h"
#include "engine/jobs/job.h"
#include "engine/jobs/workspace.h"

namespace parrotlet {

using gpu::seconds_since;

struct JobContext {
    Workspace& workspace;
    std::function<void(Event)> emit;
    const std::atomic<Interruption>& interruption;
    std::stop_token stop;     ///< Set by any interruption, for workers to watch.
    double seconds_lost = 0;  ///< To other jobs, or while the process was stopped.
    gpu::Clock::time_point started = gpu::Clock::now();

    /// That the job has had.
    [[nodiscard]] double seconds() const { return seconds_since(started) - seconds_lost; }
};

struct Remediable : std::runtime_error {
    Remediable(const std::string& message, Remedy remedy) : runtime_error(message), remedy(remedy) {}
    Remedy remedy;
};

/// Waits for a worker, and passes on how far it has come.
template <class Result>
Job follow(JobContext& job, const std::future<Result>& work, const SharedProgress& progress) {
    while (!Job::has_finished(work)) {
        const auto next_report = gpu::Clock::now() + std::chrono::milliseconds(100);
        const Until due{[&] { return Job::has_finished(work) || gpu::Clock::now() >= next_report; }};
        co_yield due;
        if (!Job::has_finished(work)) job.emit(event::Progressed{progress.get()});
    }
}

// library_jobs.cpp
Job perform(JobContext& job, const request::ListDevices& request);
Job perform(JobContext& job, const request::ListRuns& request);
Job perform(JobContext& job, const request::LoadRun& request);
Job perform(JobContext& job, const request::SetNotes& request);
Job perform(JobContext& job, const request::PruneRun& request);
Job perform(JobContext& job, const request::KeepCheckpoint& request);
Job perform(JobContext& job, const request::RenameRun& request);
Job perform(JobContext& job, const request::DeleteRun& request);
Job perform(JobContext& job, const request::DeleteConversation& request);
Job perform(JobContext& job, const request::RenameConversation& request);
Job perform(JobContext& job, const request::ListCheckpoints& request);
Job perform(JobContext& job, const request::ListModels& request);
Job perform(JobContext& job, const request::RemoveModel& request);
Job perform(JobContext& job, const request::LoadConversations& request);

// exchange_jobs.cpp
Job perform(JobContext& job, const request::AddModel& request);
Job perform(JobContext& job, const request::Pull& request);
Job perform(JobContext& job, const request::Export& request);

// data_jobs.cpp
Job perform(JobContext& job, const request::PreviewText& request);
Job perform(JobContext& job, const request::FetchCorpus& request);

// training_jobs.cpp
Job perform(JobContext& job, const request::ProposePlan& request);
Job perform(JobContext& job, const request::Train& request);
Job perform(JobContext& job, const request::Resume& request);
Job perform(JobContext& job, const request::Fork& request);

// model_jobs.cpp
Job perform(JobContext& job, const request::Generate& request);
Job perform(JobContext& job, const request::Chat& request);
Job perform(JobContext& job, const request::Explain& request);
Job perform(JobContext& job, const request::Inspect& request);
Job perform(JobContext& job, const request::DescribeModel& request);
Job perform(JobContext& job, const request::FindCopies& request);
Job perform(JobContext& job, const request::Evaluate& request);
Job perform(JobContext& job, const request::Tokenize& request);

// bench_jobs.cpp
Job perform(JobContext& job, const request::Check& request);
Job perform(JobContext& job, const request::BenchTraining& request);
Job perform(JobContext& job, const request::BenchGeneration& request);
Job perform(JobContext& job, const request::BenchTokenizer& request);

}  // namespace parrotlet
