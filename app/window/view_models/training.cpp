#include "app/window/view_models/training.h"

namespace parrotlet::window {
namespace {

std::string starting_point_of(const Request& wanted) {
    if (const auto* fork = std::get_if<request::Fork>(&wanted)) return fork->checkpoint;
    const auto* train = std::get_if<request::Train>(&wanted);
    return train != nullptr ? train->base : std::string();
}

}  // namespace

void Training::start(const Waiting& wanted) {
    if (is_busy()) {
        // If that fails, so will the run, which then says why.
        engine_.post(request::KeepCheckpoint{starting_point_of(wanted.request)}, this, [](const Event& /*ended*/) {});
        queue_.push_back(wanted);
        Q_EMIT state_changed();
        return;
    }
    is_unattended_ = false;
    follow(wanted);
}

void Training::interrupt(Interruption interruption) {
    if (!is_busy()) return;
    job_.interrupt(interruption_ = interruption);
    Q_EMIT state_changed();
}

void Training::start_next() {
    if (is_busy() || queue_.empty()) return;
    const Waiting next = std::move(queue_.front());
    queue_.pop_front();
    is_unattended_ = true;
    follow(next);
}

void Training::drop(size_t place) {
    if (place < queue_.size()) queue_.erase(queue_.begin() + static_cast<std::ptrdiff_t>(place));
    Q_EMIT state_changed();
}

void Training::follow(const Waiting& wanted) {
    run_ = wanted.run;
    const auto on_advance = [this](const event::RunAdvanced& progress) {
        const bool is_new = std::exchange(run_, progress.run.id) == 0;
        Q_EMIT advanced(progress);
        if (!is_new) return;
        Q_EMIT created(run_);
        Q_EMIT state_changed();
    };
    const auto on_end = [this, wanted](const event::Ended& ended) {
        const RunId run = std::exchange(run_, 0);
        const bool holds_queue = std::exchange(interruption_, Interruption::none) == Interruption::pause;
        Q_EMIT state_changed();
        if (!ended.error.empty()) Q_EMIT failed(ended, {.name = wanted.name, .request = wanted.request, .run = run});
        if (!holds_queue) start_next();
    };
    job_.post(wanted.request,
              on_events(
                  on_advance, on_end, [this](const event::Setback& setback) { Q_EMIT set_back(setback); },
                  [this](const event::Progressed& event) { Q_EMIT preparing(event.progress); }));
    Q_EMIT state_changed();
}

}  // namespace parrotlet::window
