// The library at the side of the window: New run, and the list of runs.
#pragma once

#include <QFrame>
#include <QListView>

#include "app/window/view_models/run_list.h"

namespace parrotlet::window {

class Sidebar : public QFrame {
    Q_OBJECT

public:
    explicit Sidebar(RunList& runs);

    /// Zero selects none.
    void select(RunId run);
    /// For the list's context menu.
    void add_run_actions(const QList<QAction*>& actions) { list_->addActions(actions); }

Q_SIGNALS:
    void new_run_wanted();
    void run_chosen(parrotlet::RunId run);

private:
    RunList& runs_;
    QListView* list_;
};

}  // namespace parrotlet::window
