// A run's settings, notes and checkpoints, and the command that repeats it.
#pragma once

#include <QFormLayout>
#include <QPlainTextEdit>
#include <QTimer>

#include "app/window/view_models/run_facts.h"
#include "app/window/view_models/watched_run.h"
#include "app/window/widgets/grid.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {

class DetailsPage : public QWidget {
    Q_OBJECT

public:
    /// Each of the `actions` gets a button.
    DetailsPage(EngineBridge& engine, const RunList& runs, const WatchedRun& watched, const QList<QAction*>& actions);

    [[nodiscard]] QString notes() const { return notes_->toPlainText(); }
    /// The checkpoint that is selected, as in ModelChoice. If none is, or the page is hidden, the run itself.
    [[nodiscard]] std::string chosen_checkpoint() const;

protected:
    void showEvent(QShowEvent* /*event*/) override { refresh(); }

private:
    void refresh();
    void show_settings();
    void show_checkpoints(const event::CheckpointsListed& listed);
    void prune();

    EngineBridge& engine_;
    const RunList& runs_;
    const WatchedRun& watched_;
    LatestJob listing_;
    RunId shown_run_ = 0;
    std::vector<Fact> shown_facts_;
    std::vector<size_t> steps_;  ///< Of the checkpoints.
    size_t spare_bytes_ = 0;

    QFormLayout* settings_;
    QPlainTextEdit* notes_;
    Grid* checkpoints_;
    QLabel* disk_;
    QPushButton* prune_;
    QPlainTextEdit* command_;
    ErrorNotice* error_;
};

}  // namespace parrotlet::window
