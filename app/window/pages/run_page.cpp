#include "app/window/pages/run_page.h"

#include <QMenu>

#include "app/window/strings.h"
#include "app/window/widgets/export_dialog.h"
#include "app/window/widgets/questions.h"

namespace parrotlet::window {

RunPage::RunPage(EngineBridge& engine, RunList& runs, Training& training)
    : engine_(engine),
      runs_(runs),
      training_(training),
      loading_(engine, this),
      title_(paragraph({}, Look::title)),
      state_(paragraph({}, Look::faint)),
      bar_(named(new QProgressBar, "progress", tr("Progress"))),
      error_(new ErrorNotice("run_error")),
      tabs_(named(new QTabWidget, "tabs", tr("Views of the run"))),
      progress_(new ProgressPage),
      chat_(new ChatPage(engine)),
      pause_(make_action("pause", tr("&Pause"), Qt::CTRL | Qt::Key_P,
                         [this] { training_.interrupt(Interruption::pause); })),
      stop_(make_action("stop", tr("S&top"), Qt::CTRL | Qt::Key_Period,
                        [this] { training_.interrupt(Interruption::stop); })),
      resume_(make_action("resume", tr("Res&ume"), Qt::CTRL | Qt::Key_R, [this] { training_.resume(run_, {}); })),
      extend_(make_action("extend", tr("Train &more…"), {},
                          [this] {
                              if (const auto minutes = ask_for_minutes(this, tr("Train for how many more minutes?")))
                                  training_.resume(run_, {.minutes = minutes});
                          })),
      fine_tune_(make_action("fine_tune", tr("&Fine-tune…"), {}, [this] { Q_EMIT fine_tuning_wanted(run_.name); })),
      export_(make_action("export", tr("&Export…"), {}, [this] { export_run(); })),
      rename_(make_action("rename", tr("&Rename…"), Qt::Key_F2,
                          [this] {
                              const std::string old_name = run_.name;
                              const auto name = ask_for_text(this, tr("The run's new name:"), to_qt(old_name));
                              if (name && name != to_qt(old_name))
                                  change_library(request::RenameRun{.run = old_name, .name = name->toStdString()});
                          })),
      delete_(make_action("delete", tr("&Delete…"), {}, [this] {
          const std::string name = run_.name;
          if (confirm_deletion(this, tr("Delete “%1”?").arg(to_qt(name)),
                               tr("Its model and conversations go with it. Your own text files stay."))) {
              change_library(request::DeleteRun{name});
          }
      })) {
    title_->setObjectName("title");
    state_->setObjectName("state");
    bar_->setRange(0, 1000);
    bar_->setTextVisible(false);
    QSizePolicy keeps_its_place = bar_->sizePolicy();
    keeps_its_place.setRetainSizeWhenHidden(true);
    bar_->setSizePolicy(keeps_its_place);
    tabs_->addTab(progress_, tr("Pr&ogress"));
    tabs_->addTab(chat_, tr("&Chat"));
    set_page_layout(this, column({{row({{title_, 1}, {make_buttons()}})}, {state_}, {bar_}, {error_}, {tabs_, 1}}, 6));

    connect(tabs_, &QTabWidget::currentChanged, this, [this] {
        if (tabs_->currentWidget() == chat_) chat_->setFocus();
    });
    connect(&training, &Training::advanced, this, &RunPage::follow_training);
    connect(&training, &Training::state_changed, this, [this] {
        if (training_errors_.erase(training_.run()) != 0) error_->report({});
        seconds_left_ = 0;
        update_header();
    });
    connect(&training, &Training::failed, this, [this](RunId run, const std::string& error) {
        training_errors_[run] = error;
        if (run == run_.id) error_->report(error);
    });

    connect(&runs, &RunList::refreshed, this, &RunPage::follow_library);
    update_header();
}

QAction* RunPage::make_action(const char* name, const QString& text, const QKeySequence& shortcut,
                              std::function<void()> act) {
    auto* action = new QAction(text, this);
    action->setObjectName(name);
    action->setShortcut(shortcut);
    connect(action, &QAction::triggered, this, std::move(act));
    return action;
}

/// A button for each action that can be taken now.
QLayout* RunPage::make_buttons() {
    QBoxLayout* buttons = row({});
    for (const QAction* action : training_actions() + QList{export_}) {
        QPushButton* shown = action == resume_ ? primary_button("", action->text()) : button("", action->text());
        if (action == export_) shown->setObjectName("export_run");
        connect(shown, &QPushButton::clicked, action, &QAction::trigger);
        connect(action, &QAction::enabledChanged, shown, &QWidget::setVisible);
        buttons->addWidget(shown);
    }
    QPushButton* more = named(button("", "···"), "more", tr("More actions"));
    more->setMenu(new QMenu(more));
    more->menu()->addActions(library_actions());
    buttons->addWidget(more);
    return buttons;
}

void RunPage::show_run(const Run& run) {
    if (run.id == run_.id) return;
    run_ = run;
    error_->report(training_errors_[run.id]);
    progress_->show_run(run);
    chat_->show_partner(partner_for(run));
    load();
    update_header();
}

void RunPage::show_progress() {
    tabs_->setCurrentWidget(progress_);
    tabs_->setFocus();
}

void RunPage::export_run() {
    engine_.post(
        request::LoadRun{run_.name}, this, on_events([this](const event::RunLoaded& loaded) {
            if (loaded.checkpoints.empty()) {
                error_->report(tr("There is no checkpoint to export yet; let it train a little longer").toStdString());
                return;
            }
            (new ExportDialog(engine_, loaded.run.name, to_qt(loaded.run.name), loaded.checkpoints,
                              loaded.run.settings.trainable.rank > 0, this))
                ->open();
        }));
}

void RunPage::load() {
    const auto on_loaded = [this](const event::RunLoaded& loaded) {
        run_ = loaded.run;
        progress_->show_run(run_);
        progress_->add(run_, loaded.metrics, loaded.samples);

        update_header();
    };
    loading_.post(request::LoadRun{run_.name}, on_events(on_loaded, [this](const event::Ended& ended) {
                      if (!ended.error.empty()) error_->report(ended.error);
                  }));
}

void RunPage::follow_training(const event::RunAdvanced& progress) {
    if (progress.run.id != run_.id) return;
    run_ = progress.run;
    seconds_left_ = progress.seconds_left;
    progress_->add(run_, progress.metrics, progress.samples);
    update_header();
}

/// For what happens to the run elsewhere: a new name, or training in another process.
void RunPage::follow_library() {
    const QModelIndex index = runs_.index_of(run_.id);
    if (!index.isValid() || loading_.is_running()) return;
    const bool has_moved = runs_.at(index).now.step != run_.now.step;
    run_ = runs_.at(index);
    if (has_moved) load();
    update_header();
}

void RunPage::change_library(Request request) {
    engine_.post(std::move(request), this, on_events([this](const event::Ended& ended) {
                     error_->report(ended.error);
                     runs_.refresh();
                 }));
}

void RunPage::update_header() {
    const bool is_training = run_.status == RunStatus::training;
    const bool is_ours = run_.id != 0 && training_.run() == run_.id;
    const bool can_start = isVisible() && !is_training && !training_.is_busy();
    pause_->setEnabled(isVisible() && is_ours && !training_.is_ending());
    stop_->setEnabled(pause_->isEnabled());
    resume_->setEnabled(can_start && run_.status != RunStatus::finished);
    extend_->setEnabled(can_start && run_.status == RunStatus::finished);
    export_->setEnabled(isVisible());
    fine_tune_->setEnabled(isVisible());
    rename_->setEnabled(isVisible() && !is_training && !is_ours);
    delete_->setEnabled(rename_->isEnabled());

    QString status = status_text(run_.status);
    if (is_training && !is_ours) status = tr("Training in another program");
    if (is_ours && !is_training && run_.progress < 1) status = tr("Resuming…");
    if (is_ours && training_.is_ending()) status = tr("Saving…");
    const bool knows_end = is_ours && seconds_left_ > 0;
    const QString time = knows_end ? tr("%1 left") : tr("trained for %1");
    const RunSettings& settings = run_.settings;
    state_->setText(
        QStringList{status,
                    settings.is_fine_tuning()
                        ? tr("%1, on %2").arg(method_text(settings.trainable), without_owner(settings.origin.name))
                        : tr("%1 parameters").arg(compact(settings.parameters)),
                    to_qt(run_.device_name), time.arg(to_qt(clock_time(knows_end ? seconds_left_ : run_.now.seconds)))}
            .join("  ·  "));
    title_->setText(to_qt(run_.name));
    setWindowTitle(to_qt(run_.name));
    bar_->setValue(static_cast<int>(run_.progress * bar_->maximum()));
    bar_->setVisible(run_.status != RunStatus::finished);
    chat_->set_name(run_.name);
}

}  // namespace parrotlet::window
