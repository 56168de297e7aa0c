// One run: its name and state, what can be done with it, and its Progress and Chat tabs.
#pragma once

#include <QProgressBar>
#include <QTabWidget>

#include "app/window/pages/chat_page.h"
#include "app/window/pages/progress_page.h"
#include "app/window/view_models/run_list.h"
#include "app/window/view_models/training.h"

namespace parrotlet::window {

class RunPage : public QWidget {
    Q_OBJECT

public:
    RunPage(EngineBridge& engine, RunList& runs, Training& training);

    void show_run(const Run& run);
    void show_progress();
    void export_run();
    [[nodiscard]] const Run& run() const { return run_; }

    /// For menus. They are enabled only while this page shows.
    [[nodiscard]] QList<QAction*> training_actions() const { return {pause_, stop_, resume_, extend_}; }
    [[nodiscard]] QList<QAction*> library_actions() const { return {fine_tune_, export_, rename_, delete_}; }

Q_SIGNALS:
    void fine_tuning_wanted(const std::string& model);

protected:
    void showEvent(QShowEvent* /*event*/) override { update_header(); }
    void hideEvent(QHideEvent* /*event*/) override { update_header(); }

private:
    QAction* make_action(const char* name, const QString& text, const QKeySequence& shortcut,
                         std::function<void()> act);
    QLayout* make_buttons();
    void load();
    void follow_training(const event::RunAdvanced& progress);
    void follow_library();
    void change_library(Request request);
    void update_header();

    EngineBridge& engine_;
    RunList& runs_;
    Training& training_;
    LatestJob loading_;
    Run run_;
    double seconds_left_ = 0;
    std::map<RunId, std::string> training_errors_;  ///< Kept, as a run can fail while another is shown.

    QLabel* title_;
    QLabel* state_;
    QProgressBar* bar_;
    ErrorNotice* error_;
    QTabWidget* tabs_;
    ProgressPage* progress_;
    ChatPage* chat_;
    QAction *pause_, *stop_, *resume_, *extend_, *fine_tune_, *export_, *rename_, *delete_;
};

}  // namespace parrotlet::window
