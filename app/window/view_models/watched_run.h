// Keeps a run's history up to date, whether this window trains it or another program does.
#pragma once

#include "app/window/view_models/run_history.h"
#include "app/window/view_models/run_list.h"
#include "app/window/view_models/training.h"

namespace parrotlet::window {

class WatchedRun : public QObject {
    Q_OBJECT

public:
    WatchedRun(EngineBridge& engine, const RunList& runs, const Training& training);

    /// Forgets the one before.
    void watch(const Run& run);
    [[nodiscard]] const RunHistory& history() const { return history_; }
    [[nodiscard]] const Run& run() const { return history_.run(); }

Q_SIGNALS:
    void changed();
    void notes_loaded(const QString& notes);
    void failed(const std::string& error);

private:
    void load(size_t first_step);
    void follow(const Run& listed);

    LatestJob loading_;
    RunHistory history_;
};

}  // namespace parrotlet::window
