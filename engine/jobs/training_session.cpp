#include "engine/jobs/training_session.h"

#include <cmath>
#include <numeric>

#include "engine/error.h"
#include "engine/real.h"
#include "engine/sample/generation.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

constexpr double seconds_between_reports = 0.1;
/// The most of a run's time that each of validation, samples and saving should take.
constexpr double share_for_chores = 0.04;

std::variant<ShuffledWindows, PackedExamples> batches_of(const StoredText& text, const RunSettings& settings) {
    if (settings.converses()) return PackedExamples(text.marked(), text.starts, settings.length(), settings.seed);
    return ShuffledWindows(text.tokens(), settings.length(), settings.seed);
}

}  // namespace

void note_setback(JobContext& job, Run& run, const std::string& text) {
    job.emit(event::Setback{.text = run.setbacks.emplace_back(repair_utf8(text))});
}

TrainingSession::TrainingSession(JobContext& job, Run& run, const RunFiles& files, std::shared_ptr<OpenModel> model)
    : job_(job),
      library_(job.workspace.library()),
      run_(run),
      folder_(run_.folder),
      files_(files),
      live_(std::move(model)),
      trainer_(live_->model, run_.settings),
      batches_(batches_of(files.training, run_.settings)),
      decoder_(live_->model),
      resumed_at_(run_.now),
      saved_at_(run_.now) {
    const gpu::DeviceInfo device = live_->model.device().info();
    run_.status = RunStatus::training;
    run_.device_id = device.id;
    run_.device_name = device.name;
    prepare_tests();
    // A fork starts with a fresh optimiser too.
    if (run_.now.step == 0 || run_.now.step == run_.source.forked_at.step) return;
    if (!folder_.read_optimizer(run_.now.step, live_->model.layout(), trainer_.optimizer()))
        note_setback(
            job_, run_,
            fmt::format("the optimiser's state at step {} is gone or damaged, so it starts afresh", run_.now.step));
}

/// One scorer takes the validation text and then the general one, so that they share its memory.
void TrainingSession::prepare_tests() {
    const RunSettings& settings = run_.settings;
    const StoredText& validation = files_.validation;
    const size_t longest = std::max(validation.tokens().size(), files_.general.size());
    if (longest < 2) return;
    const Framing framing{.length = std::min(settings.length(), longest - 1), .is_packed = settings.converses()};
    Batch all = framing.is_packed ? PackedExamples(validation.marked(), validation.starts, framing.length, 0).all()
                                  : Batch().add_windows(validation.tokens(), framing.length);
    validation_tokens_ = all.inputs.size();
    all.add_windows(files_.general, framing.length);
    test_tokens_ = all.inputs.size();
    scorer_.emplace(live_->model, std::move(all), framing, settings.micro_batch);
}

Job TrainingSession::test_the_base() {
    while (scorer_ && !scorer_->advance(end_of_turn())) {
        if (job_.stop.stop_requested()) co_return;
        co_yield next_turn;
    }
    if (scorer_) run_.settings.origin.general_loss = scorer_->score(files_.tokenizer, validation_tokens_).loss;
    if (!std::isfinite(run_.settings.origin.general_loss)) {
        run_.settings.origin.general_loss = 0;
        refuse_predictions(run_.settings.origin.name);
    }
}

/// So that the run goes on as if it had never been broken off.
void TrainingSession::recall_history() {
    library_.rewind(run_.id, run_.now.step);
    run_.best_bits_per_byte = library_.run(run_.name).best_bits_per_byte;
    constexpr size_t few = DivergenceWatch::patience;
    for (const size_t first : {size_t{1}, std::max(run_.now.step, 2 * few) - few + 1}) {
        for (const Metric& metric : library_.metrics(run_.id, first, few)) {
            watch_.see(metric.loss, metric.gradient_norm);
            latest_ = metric;
        }
    }
    for (const Metric& metric : library_.tests(run_.id)) validated_step_ = metric.at.step;
}

Job TrainingSession::train() {
    live_->run = run_.id;
    recall_history();
    job_.workspace.set_live_model(live_);
    update_clock();
    co_yield report();
    if (run_.now.step == 0) co_yield write_sample();
    if (run_.now.step == 0 && files_.base) co_yield test_the_base();

    // The time that reading and compiling took is spent, but the schedule begins only now.
    update_clock();
    if (run_.now.step == run_.schedule.start.step) run_.schedule.begin_at(run_.now);
    first_step_at_ = run_.now;
    first_progress_ = sampled_progress_ = loads_progress_ = run_.progress;

    while (run_.progress < 1 && !job_.stop.stop_requested()) {
        co_yield take_step();
        if (!job_.stop.stop_requested()) note_loads();
        if (run_.progress < 1 && !job_.stop.stop_requested()) co_yield do_chores();
    }

    if (run_.progress < 1) {
        co_yield wind_up();
        co_return;
    }
    collect_step();
    watch_.throw_if_diverged(run_.now.step, true);
    if (validated_step_ != run_.now.step) co_yield validate();
    co_yield save();
    co_yield write_sample();
    co_yield finish_saving();
    run_.status = validated_step_ == run_.now.step ? RunStatus::finished : RunStatus::paused;
    co_yield report();
}

/// A stopped run is validated only once it is saved and shown as stopped, so that no one waits for that.
Job TrainingSession::wind_up() {
    co_yield save();
    co_yield finish_saving();
    run_.status = job_.interruption == Interruption::pause ? RunStatus::paused : RunStatus::stopped;
    co_yield report();
    if (validated_step_ == run_.now.step) co_return;
    co_yield validate();
    if (validated_step_ != run_.now.step) co_return;
    note_validation();
    co_yield report();
    co_yield insist_on(&TrainingSession::record_checkpoint);
}

Job TrainingSession::do_chores() {
    if (validation_is_due()) {
        co_yield validate();
        wind_down_if_memorising();
    }
    if (sample_is_due()) co_yield write_sample();
    if (saving_.valid() && Job::has_finished(saving_)) co_yield finish_saving();
    if (save_is_due()) co_yield save();
    if (seconds_since(reported_at_) >= seconds_between_reports) co_yield report();
}

Batch TrainingSession::next_batch() {
    const RunSettings& settings = run_.settings;
    Batch batch = std::visit([&](auto& source) { return source.batch(run_.now.step, settings.batch); }, batches_);
    files_.training.release();
    const auto random = [&](Purpose purpose) { return Random(settings.seed, purpose, run_.now.step); };
    if (settings.bpe_dropout > 0) {
        // It fades, so that the model ends on the spellings that it will be given.
        batch = with_merges_undone(batch, settings.model.context, files_.tokenizer,
                                   settings.bpe_dropout * (1 - run_.progress), random(Purpose::bpe_dropout));
    }
    const std::optional<GapTokens> gap = settings.infill ? GapTokens::of(files_.tokenizer) : std::nullopt;
    return gap ? with_gaps(batch, settings.model.context, *gap, random(Purpose::gaps)) : batch;
}

/// An interruption drops the step. Its gradient is in no checkpoint, so the resumed run makes it again.
Job TrainingSession::take_step() {
    const double start = job_.seconds();
    const size_t step = run_.now.step;
    Batch batch = next_batch();
    const size_t tokens = batch.inputs.size() - batch.padding;
    trainer_.begin_step(std::move(batch), step);
    while (!trainer_.advance(end_of_turn())) {
        if (job_.stop.stop_requested()) co_return;
        co_yield next_turn;
    }
    const double learning_rate = run_.settings.learning_rate * run_.schedule.rate_factor(step, run_.progress);
    std::future<StepResult> result = trainer_.finish_step(learning_rate);
    collect_step();  // The one before, now that the device has this one to go on with.

    tokens_learned_ += tokens;
    live_->step = ++run_.now.step;
    excuse_standstill();
    stepping_seconds_ += std::max(job_.seconds() - start, 0.0);
    update_clock();
    unfinished_ = {.at = run_.now, .learning_rate = learning_rate};
    unfinished_result_ = std::move(result);
}

void TrainingSession::collect_step() {
    if (!unfinished_result_.valid()) return;
    const StepResult result = unfinished_result_.get();
    watch_.see(result.loss, result.gradient_norm);
    watch_.throw_if_diverged(unfinished_.at.step);
    latest_ = unfinished_;
    latest_.loss = result.loss;
    latest_.gradient_norm = result.gradient_norm;
    unreported_.metrics.push_back(latest_);
}

/// A hundred times in a run, since it waits for the device.
void TrainingSession::note_loads() {
    const size_t experts = run_.settings.model.experts;
    if (experts == 0 || run_.progress < std::min(loads_progress_ + 0.01, 1.0)) return;
    loads_progress_ = run_.progress;
    std::vector<float>& loads = unfinished_.expert_loads = trainer_.take_loads();
    for (size_t first = 0; first < loads.size(); first += experts) {
        const std::span layer = std::span(loads).subspan(first, experts);
        const float all = std::max(std::reduce(layer.begin(), layer.end()), 1.0F);
        for (float& load : layer) load /= all;
    }
}

Job TrainingSession::validate() {
    collect_step();
    const double start = job_.seconds();
    do {
        if (job_.interruption == Interruption::pause) co_return;
        co_yield next_turn;
    } while (scorer_ && !scorer_->advance(end_of_turn()));
    validation_seconds_ = job_.seconds() - start;
    validated_step_ = run_.now.step;

    if (!scorer_) co_return;
    // Each is NaN where there is no such text.
    if (const Score score = scorer_->score(files_.tokenizer, 0, validation_tokens_); std::isfinite(score.loss))
        latest_.validation = score;
    if (const Score score = scorer_->score(files_.tokenizer, validation_tokens_); std::isfinite(score.loss))
        latest_.general_loss = score.loss;
    if (!unreported_.metrics.empty()) unreported_.metrics.pop_back();
    unreported_.metrics.push_back(latest_);
}

Job TrainingSession::write_sample() {
    collect_step();
    const double start = job_.seconds();
    sampled_progress_ = run_.progress;
    if (!watch_.is_calm()) co_return;  // The model's predictions may not be finite either.
    const RunSettings& settings = run_.settings;
    const Tokenizer& tokenizer = files_.tokenizer;
    Sampling sampling{.tokens = settings.tokenizer == TokenizerKind::characters ? 200U : 80U, .seed = settings.seed};
    if (settings.converses()) sampling.temperature = 0;  // So that what changes between replies is what was learned.
    const Prompt prompt = settings.converses() ? chat_prompt(tokenizer, {}, settings.sample_prompt,
                                                             settings.model.context - settings.model.context / 4)
                                               : Prompt{.tokens = tokenizer.encode_prompt(settings.sample_prompt)};
    Generation generation(decoder_, tokenizer, prompt, sampling);
    while (!generation.finished()) {
        if (job_.stop.stop_requested()) co_return;
        generation.advance(end_of_turn());
        co_yield next_turn;
    }
    unreported_.samples.push_back({.step = run_.now.step, .text = generation.reply().text});
    sample_seconds_ = job_.seconds() - start;
    all_sample_seconds_ += sample_seconds_;
}

Job TrainingSession::save() {
    collect_step();
    co_yield finish_saving();
    const size_t every = run_.settings.save_every;
    being_saved_ = {.at = run_.now, .kept = every != 0 && run_.now.step % every == 0};
    note_validation();
    saved_at_ = run_.now;
    start_writing();
}

void TrainingSession::start_writing() {
    const auto start = gpu::Clock::now();
    if (!snapshot_) snapshot_ = std::make_shared<Snapshot>(live_->model, trainer_.optimizer());
    saving_ = on_worker([folder = folder_, step = being_saved_.at.step, snapshot = snapshot_, start] {
        if (!snapshot->is_finite()) throw Diverged(step);
        folder.write_checkpoint(step, *snapshot);
        return seconds_since(start);
    });
}

void TrainingSession::note_validation() {
    if (!latest_.validation) return;
    being_saved_.bits_per_byte = latest_.validation->bits_per_byte;
    const double rival = run_.settings.validation_judges() ? run_.best_bits_per_byte.value_or(INFINITY) : INFINITY;
    run_.best_bits_per_byte = std::min(latest_.validation->bits_per_byte, rival);
}

Job TrainingSession::finish_saving() {
    if (!saving_.valid()) co_return;
    co_yield insist_on(&TrainingSession::finish_writing);
    co_yield report();  // A checkpoint's metrics are stored before it is.
    co_yield insist_on(&TrainingSession::record_checkpoint);
}

/// While the disk refuses, training stands still with all that it has learned, and its clock too.
Job TrainingSession::insist_on(Job (TrainingSession::*write)()) {
    for (bool has_waited = false;; has_waited = true) {
        const double before = job_.seconds();
        try {
            co_yield std::invoke(write, this);
            if (has_waited) job_.emit(event::Setback{});
            co_return;
        } catch (const std::exception& error) {
            if (!is_refusal_to_write(error)) throw;
            const std::string cause = repair_utf8(error.what());
            if (job_.stop.stop_requested()) fail("the run cannot be saved ({}). It keeps its last checkpoint", cause);
            if (!has_waited) {
                job_.emit(event::Setback{
                    .text =
                        fmt::format("the run cannot be saved ({}). It waits, and goes on by itself once it can", cause),
                    .waits = true});
            }
        }
        const auto next_try = gpu::Clock::now() + std::chrono::seconds(1);
        const Until due{[&] { return gpu::Clock::now() >= next_try || job_.stop.stop_requested(); }};
        co_yield due;
        job_.seconds_lost += job_.seconds() - before;
    }
}

Job TrainingSession::finish_writing() {
    if (!saving_.valid()) start_writing();
    co_yield saving_;
    save_seconds_ = saving_.get();
    snapshot_.reset();
}

Job TrainingSession::record_checkpoint() {
    library_.add_checkpoint(run_, being_saved_);
    co_return;
}

Job TrainingSession::record_progress() {
    library_.update_run(run_, unreported_.metrics, unreported_.samples);
    co_return;
}

/// Only a first, timed plan: a number of steps, or more time for a finished run, is the user's own decision.
void TrainingSession::wind_down_if_memorising() {
    constexpr double noticeably = 1.02;
    const bool is_worse = latest_.validation && latest_.validation->loss > latest_.loss &&
                          latest_.validation->bits_per_byte > noticeably * run_.best_bits_per_byte.value_or(INFINITY);
    worse_in_a_row_ = is_worse ? worse_in_a_row_ + 1 : 0;
    Schedule& plan = run_.schedule;
    if (worse_in_a_row_ == 2 && run_.settings.validation_judges() && plan.is_timed() && plan.start.step == 0)
        plan.end.step = std::min(plan.end.step, run_.now.step * 5 / 4);
}

bool TrainingSession::validation_is_due() const {
    constexpr double fewest = 3;
    constexpr double most = 50;
    // A plan in steps is counted exactly, so that it validates at the same steps every time.
    const Schedule& plan = run_.schedule;
    const double planned_steps =
        plan.is_timed() ? real(run_.now.step - plan.start.step) / run_.progress : real(plan.end.step - plan.start.step);
    const double cost_in_steps = real(test_tokens_) / 3 / real(run_.settings.tokens_per_step());
    const double interval = std::clamp(cost_in_steps / share_for_chores, planned_steps / most, planned_steps / fewest);
    const bool end_is_near = (1 - run_.progress) * planned_steps < interval / 2;
    return real(run_.now.step - validated_step_) >= interval && !end_is_near;
}

/// Often at first, when the writing changes fastest, and then after each tenth of the run.
bool TrainingSession::sample_is_due() const {
    const double gap = std::clamp(sampled_progress_, 0.01, 0.1);
    return run_.progress >= sampled_progress_ + gap && all_sample_seconds_ < share_for_chores * stepping_seconds_;
}

bool TrainingSession::save_is_due() const {
    const size_t every = run_.settings.save_every;
    const bool is_best = run_.settings.validation_judges() && latest_.validation &&
                         latest_.validation->bits_per_byte < run_.best_bits_per_byte.value_or(INFINITY);
    const double interval = std::clamp(save_seconds_ / share_for_chores, 30.0, 600.0);
    return is_best || (every != 0 && run_.now.step % every == 0) ||
           (run_.now.seconds - saved_at_.seconds >= interval && watch_.is_calm());
}

double TrainingSession::validation_guess() const {
    const double tokens_stepped = real((run_.now.step - resumed_at_.step) * run_.settings.tokens_per_step());
    return stepping_seconds_ / std::max(tokens_stepped, 1.0) * real(test_tokens_) / 3;
}

/// The latest validation may have included a standstill, so it counts only up to what the steps suggest.
double TrainingSession::closing_seconds() const {
    const double validation =
        validation_seconds_ > 0 ? std::min(validation_seconds_, 3 * validation_guess()) : validation_guess();
    return validation + std::max(sample_seconds_, save_seconds_);
}

/// A stopped process (Ctrl+Z) is a paused one. It shows as a gap that no step or chore could explain.
void TrainingSession::excuse_standstill() {
    const size_t earlier_steps = run_.now.step - resumed_at_.step - 1;
    const double gap = job_.seconds() - std::exchange(stepped_at_, job_.seconds());
    if (earlier_steps == 0) return;
    const double usual = stepping_seconds_ / real(earlier_steps);
    if (gap < 1 + 20 * usual + 5 * validation_guess()) return;
    job_.seconds_lost += gap - usual;
    stepped_at_ = job_.seconds();
}

void TrainingSession::update_clock() {
    run_.now.seconds = resumed_at_.seconds + job_.seconds();
    run_.progress = run_.schedule.progress(run_.now, closing_seconds());
}

Job TrainingSession::report() {
    run_.now.seconds = resumed_at_.seconds + job_.seconds();
    co_yield insist_on(&TrainingSession::record_progress);
    unreported_.run = run_;
    unreported_.tokens = tokens_learned_;
    if (run_.now.step > resumed_at_.step && run_.progress > first_progress_) {
        unreported_.seconds_left =
            (run_.now.seconds - first_step_at_.seconds) * (1 - run_.progress) / (run_.progress - first_progress_);
    }
    job_.emit(std::exchange(unreported_, {}));
    reported_at_ = gpu::Clock::now();
}

}  // namespace parrotlet
