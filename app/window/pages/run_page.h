// One run: its name and state, what can be done with it, and its tabs.
#pragma once

#include <QProgressBar>
#include <QTabWidget>

#include "app/window/chat/chat_page.h"
#include "app/window/inspect/inspect_page.h"
#include "app/window/pages/details_page.h"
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
    [[nodiscard]] const Run& run() const { return watched_.run(); }

    /// For menus. They are enabled only while this page shows.
    [[nodiscard]] QList<QAction*> training_actions() const {
        return {pause_, stop_, resume_, resume_on_cpu_, resume_earlier_, extend_};
    }
    [[nodiscard]] QList<QAction*> library_actions() const {
        return {compare_, fork_, fine_tune_, duplicate_, report_, export_, rename_, delete_};
    }

Q_SIGNALS:
    void fine_tuning_wanted(const std::string& model);
    void new_run_wanted(const parrotlet::request::Train& request);
    void comparison_wanted(parrotlet::RunId other);

protected:
    void showEvent(QShowEvent* /*event*/) override { update_header(); }
    void hideEvent(QHideEvent* /*event*/) override { update_header(); }

private:
    struct Trouble {
        std::string text;
        bool waits = false;
        Remedy remedy = Remedy::none;
        Duration more;  ///< That had been asked for.
    };

    QAction* make_action(const char* name, const QString& text, const QKeySequence& shortcut,
                         std::function<void()> act);
    QLayout* make_buttons();
    void make_actions();
    void list_others(QMenu& menu);
    void resume(request::Resume request);
    void note_trouble(RunId troubled, const Trouble& trouble);
    void fork();
    void rename();
    void remove();
    [[nodiscard]] QString state_text(bool waits) const;
    void change_library(Request request);
    void update_header();

    EngineBridge& engine_;
    RunList& runs_;
    Training& training_;
    WatchedRun watched_;
    double seconds_left_ = 0;
    std::map<RunId, Trouble> troubles_;  ///< Kept, as a run can fail while another is shown.

    QLabel* title_;
    QLabel* state_;
    QProgressBar* bar_;
    ErrorNotice* error_;
    QTabWidget* tabs_;
    ProgressPage* progress_;
    ChatPage* chat_;
    InspectPage* inspect_;
    DetailsPage* details_ = nullptr;
    QAction *pause_{}, *stop_{}, *resume_{}, *resume_on_cpu_{}, *resume_earlier_{}, *extend_{};
    QAction *compare_{}, *fork_{}, *fine_tune_{}, *duplicate_{}, *report_{}, *export_{}, *rename_{}, *delete_{};
};

}  // namespace parrotlet::window
