// Trains one run from its last checkpoint until it finishes or is interrupted, validating, sampling and saving as it
// goes.
#pragma once

#include "engine/jobs/trainee.h"
#include "engine/sample/decoder.h"
#include "engine/train/divergence.h"
#include "engine/train/packing.h"
#include "engine/train/scorer.h"
#include "engine/train/trainer.h"

namespace parrotlet {

/// Tells the user, and keeps it with the run.
void note_setback(JobContext& job, Run& run, const std::string& text);

class TrainingSession {
public:
    /// The caller holds the run's lock, and `run.now` is a checkpoint or the very start. The session moves `run` on.
    TrainingSession(JobContext& job, Run& run, const RunFiles& files, std::shared_ptr<OpenModel> model);

    /// The run must be in the library by now.
    Job train();

private:
    void prepare_tests();
    void recall_history();
    Job test_the_base();
    Batch next_batch();
    Job take_step();
    void collect_step();
    void note_loads();
    Job do_chores();
    Job validate();
    Job write_sample();
    Job save();
    void note_validation();
    void start_writing();
    Job finish_saving();
    Job wind_up();
    Job report();

    Job insist_on(Job (TrainingSession::*write)());
    Job finish_writing();
    Job record_checkpoint();
    Job record_progress();

    void wind_down_if_memorising();
    [[nodiscard]] bool validation_is_due() const;
    [[nodiscard]] bool sample_is_due() const;
    [[nodiscard]] bool save_is_due() const;
    [[nodiscard]] double validation_guess() const;
    [[nodiscard]] double closing_seconds() const;
    void excuse_standstill();
    void update_clock();

    JobContext& job_;
    Library& library_;
    Run& run_;
    RunFolder folder_;
    const RunFiles& files_;
    std::shared_ptr<OpenModel> live_;
    Trainer trainer_;
    std::variant<ShuffledWindows, PackedExamples> batches_;
    size_t validation_tokens_ = 0;  ///< With their padding. The general text comes after them.
    size_t test_tokens_ = 0;        ///< With that.
    std::optional<Scorer> scorer_;
    Decoder decoder_;

    Moment resumed_at_;  ///< The job's own time counts from here.
    Moment first_step_at_;
    double first_progress_ = 0;
    Metric latest_;      ///< Of the last step whose result has been collected.
    Metric unfinished_;  ///< Of the step after that, which the device may still be working on.
    std::future<StepResult> unfinished_result_;
    size_t tokens_learned_ = 0;
    DivergenceWatch watch_;
    size_t worse_in_a_row_ = 0;

    size_t validated_step_ = 0;
    double sampled_progress_ = 0;
    double loads_progress_ = 0;
    Moment saved_at_;
    double stepped_at_ = 0;  ///< On the job's clock.
    double stepping_seconds_ = 0;
    double validation_seconds_ = 0;  ///< Of the latest; likewise the next two.
    double sample_seconds_ = 0;
    double save_seconds_ = 0;
    double all_sample_seconds_ = 0;

    event::RunAdvanced unreported_;
    gpu::Clock::time_point reported_at_;

    Checkpoint being_saved_;
    std::shared_ptr<const Snapshot> snapshot_;  ///< Of that, until it is on disk.
    std::future<double> saving_;                ///< Gives the seconds that the writing took.
};

}  // namespace parrotlet
