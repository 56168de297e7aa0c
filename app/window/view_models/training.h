// The one run that this window is training, if any.
#pragma once

#include "app/window/engine_bridge.h"

namespace parrotlet::window {

class Training : public QObject {
    Q_OBJECT

public:
    explicit Training(EngineBridge& engine) : job_(engine, this) {}

    void start(request::Train request);
    void resume(const Run& run, const Duration& more);
    void interrupt(Interruption interruption);

    [[nodiscard]] bool is_busy() const { return job_.is_running(); }
    /// Zero while idle, and while a new run's text is still being read.
    [[nodiscard]] RunId run() const { return run_; }
    [[nodiscard]] bool is_ending() const { return is_ending_; }

Q_SIGNALS:
    void state_changed();
    void preparing(const parrotlet::Progress& progress);
    void advanced(const parrotlet::event::RunAdvanced& progress);
    /// Follows the first `advanced` of a new run.
    void created(parrotlet::RunId run);
    /// `run` is zero if it never came to be.
    void failed(parrotlet::RunId run, const std::string& error);

private:
    void follow(Request request, RunId run);

    LatestJob job_;
    RunId run_ = 0;
    bool is_ending_ = false;
};

}  // namespace parrotlet::window
