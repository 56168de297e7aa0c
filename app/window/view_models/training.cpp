#include "app/window/view_models/training.h"

namespace parrotlet::window {

void Training::start(request::Train request) {
    follow(std::move(request), 0);
}

void Training::resume(const Run& run, const Duration& more) {
    follow(request::Resume{.run = run.name, .more = more}, run.id);
}

void Training::interrupt(Interruption interruption) {
    if (!is_busy()) return;
    job_.interrupt(interruption);
    is_ending_ = true;
    Q_EMIT state_changed();
}

void Training::follow(Request request, RunId run) {
    if (is_busy()) return;
    run_ = run;
    const auto on_advance = [this](const event::RunAdvanced& progress) {
        const bool is_new = std::exchange(run_, progress.run.id) == 0;
        Q_EMIT advanced(progress);
        if (!is_new) return;
        Q_EMIT created(run_);
        Q_EMIT state_changed();
    };
    const auto on_end = [this](const event::Ended& ended) {
        const RunId ended_run = std::exchange(run_, 0);
        is_ending_ = false;
        Q_EMIT state_changed();
        if (!ended.error.empty()) Q_EMIT failed(ended_run, ended.error);
    };
    job_.post(std::move(request), on_events(on_advance, on_end, [this](const event::Progressed& event) {
                  Q_EMIT preparing(event.progress);
              }));
    Q_EMIT state_changed();
}

}  // namespace parrotlet::window
