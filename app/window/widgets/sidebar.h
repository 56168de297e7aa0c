// The library at the side of the window: the runs and their queue, the imported models, and a button to add to each.
#pragma once

#include <QFrame>
#include <QListView>

#include "app/window/view_models/model_list.h"
#include "app/window/view_models/run_list.h"
#include "app/window/view_models/training.h"

namespace parrotlet::window {

class Sidebar : public QFrame {
    Q_OBJECT

public:
    Sidebar(RunList& runs, ModelList& models, Training& training);

    /// Zero selects none.
    void select_run(RunId run);
    void also_select_run(RunId run);
    void select_model(ModelId model);
    /// For the list's context menu.
    void add_run_actions(const QList<QAction*>& actions) { run_view_->addActions(actions); }

Q_SIGNALS:
    void new_run_wanted();
    void new_model_wanted();
    void runs_chosen(const std::vector<parrotlet::RunId>& runs);
    void model_chosen(parrotlet::ModelId model);

private:
    RunList& runs_;
    ModelList& models_;
    QListView* run_view_;
    QListView* model_view_;
};

}  // namespace parrotlet::window
