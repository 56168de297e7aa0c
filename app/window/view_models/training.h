// The one run that this window is training, if any, and those that wait their turn.
#pragma once

#include <deque>

#include "app/window/engine_bridge.h"

namespace parrotlet::window {

class Training : public QObject {
    Q_OBJECT

public:
    struct Waiting {
        std::string name;  ///< Of the run, which may not exist yet.
        Request request;
        RunId run = 0;  ///< If it does.
    };

    explicit Training(EngineBridge& engine) : engine_(engine), job_(engine, this) {}

    /// A request to train, resume or fork. If another run is training, it joins the queue.
    void start(const Waiting& wanted);
    /// A pause holds the queue too, since it asks for the machine back. After a stop the next run starts.
    void interrupt(Interruption interruption);
    void start_next();
    void drop(size_t place);

    [[nodiscard]] bool is_busy() const { return job_.is_running(); }
    /// Zero while idle, and while a new run's text is still being read.
    [[nodiscard]] RunId run() const { return run_; }
    /// A new run does not exist until its text has been read.
    [[nodiscard]] bool is_preparing() const { return is_busy() && run_ == 0; }
    [[nodiscard]] bool is_ending() const { return interruption_ != Interruption::none; }
    /// The run that is starting or training has come from the queue, so the user is not waiting to see it.
    [[nodiscard]] bool is_unattended() const { return is_unattended_; }
    [[nodiscard]] const std::deque<Waiting>& queue() const { return queue_; }
    [[nodiscard]] bool is_queued(const std::string& name) const {
        return std::ranges::count(queue_, name, &Waiting::name) != 0;
    }

Q_SIGNALS:
    void state_changed();
    void preparing(const parrotlet::Progress& progress);
    void advanced(const parrotlet::event::RunAdvanced& progress);
    /// Follows the first `advanced` of a new run.
    void created(parrotlet::RunId run);
    void set_back(const parrotlet::event::Setback& setback);
    /// Its `run` is zero if it never came to be.
    void failed(const parrotlet::event::Ended& failure, const parrotlet::window::Training::Waiting& wanted);

private:
    void follow(const Waiting& wanted);

    EngineBridge& engine_;
    LatestJob job_;
    RunId run_ = 0;
    Interruption interruption_ = Interruption::none;
    bool is_unattended_ = false;
    std::deque<Waiting> queue_;
};

}  // namespace parrotlet::window
