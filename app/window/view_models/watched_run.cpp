#include "app/window/view_models/watched_run.h"

#include "app/window/strings.h"

namespace parrotlet::window {

WatchedRun::WatchedRun(EngineBridge& engine, const RunList& runs, const Training& training) : loading_(engine, this) {
    connect(&training, &Training::advanced, this, [this](const event::RunAdvanced& progress) {
        if (progress.run.id != run().id) return;
        history_.add(progress.run, progress.metrics, progress.samples);
        Q_EMIT changed();
    });
    connect(&runs, &RunList::refreshed, this, [this, &runs] {
        if (const QModelIndex index = runs.index_of(run().id); index.isValid()) follow(runs.at(index));
    });
}

void WatchedRun::watch(const Run& run) {
    history_ = {};
    history_.add(run, {}, {});
    Q_EMIT changed();
    load(0);
}

void WatchedRun::load(size_t first_step) {
    const auto add = [this](const event::RunLoaded& loaded) {
        history_.add(loaded.run, loaded.metrics, loaded.samples);
        Q_EMIT notes_loaded(to_qt(loaded.notes));
        Q_EMIT changed();
    };
    loading_.post(request::LoadRun{.run = run().name, .first_step = first_step},
                  on_events(add, [this](const event::Ended& ended) {
                      if (!ended.error.empty()) Q_EMIT failed(ended.error);
                  }));
}

/// For what happens to the run elsewhere: a new name, or training in another process.
void WatchedRun::follow(const Run& listed) {
    if (loading_.is_running()) return;
    const Run known = run();
    history_.add(listed, {}, {});
    Q_EMIT changed();
    // A run that has been resumed has gone back to its last checkpoint.
    if (listed.status != known.status || listed.now.step < known.now.step) {
        load(0);
    } else if (listed.now.step != known.now.step || listed.best_bits_per_byte != known.best_bits_per_byte) {
        load(history_.last_step());
    }
}

}  // namespace parrotlet::window
