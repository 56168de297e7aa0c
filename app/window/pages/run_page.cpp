#include "app/window/pages/run_page.h"

#include <QMenu>

#include "app/window/dialogs/export_dialog.h"
#include "app/window/dialogs/fork_dialog.h"
#include "app/window/dialogs/questions.h"
#include "app/window/dialogs/saving.h"
#include "app/window/strings.h"
#include "app/window/view_models/run_report.h"
#include "engine/jobs/repetition.h"

namespace parrotlet::window {

RunPage::RunPage(EngineBridge& engine, RunList& runs, Training& training)
    : engine_(engine),
      runs_(runs),
      training_(training),
      watched_(engine, runs, training),
      title_(named(paragraph({}, Look::title), "title", {})),
      state_(named(paragraph({}, Look::faint), "state", {})),
      bar_(named(new QProgressBar, "progress", tr("Progress"))),
      error_(new ErrorNotice("run_error")),
      tabs_(named(new OfAnyHeight<QTabWidget>, "tabs", tr("Views of the run"))),
      progress_(new ProgressPage(watched_)),
      chat_(new ChatPage(engine)),
      inspect_(new InspectPage(engine)) {
    make_actions();
    details_ = new DetailsPage(engine, runs, watched_, {fork_, fine_tune_, duplicate_, report_});
    bar_->setRange(0, 1000);
    bar_->setTextVisible(false);
    QSizePolicy keeps_its_place = bar_->sizePolicy();
    keeps_its_place.setRetainSizeWhenHidden(true);
    bar_->setSizePolicy(keeps_its_place);
    tabs_->addTab(progress_, tr("Pr&ogress"));
    tabs_->addTab(chat_, tr("&Chat"));
    tabs_->addTab(inspect_, tr("&Inspect"));
    tabs_->addTab(details_, tr("&Details"));
    set_page_layout(this, column({{row({{title_, 1}, {make_buttons()}})}, {state_}, {bar_}, {error_}, {tabs_, 1}}, 6));

    connect(tabs_, &QTabWidget::currentChanged, this, [this] {
        if (tabs_->currentWidget() == chat_) chat_->setFocus();
    });
    connect(&watched_, &WatchedRun::changed, this, &RunPage::update_header);
    connect(&watched_, &WatchedRun::failed, error_, &ErrorNotice::report);
    connect(&training, &Training::advanced, this,
            [this](const event::RunAdvanced& progress) { seconds_left_ = progress.seconds_left; });
    connect(&training, &Training::state_changed, this, [this] {
        if (troubles_.erase(training_.run()) != 0) error_->report({});
        seconds_left_ = 0;
        update_header();
    });
    connect(&training, &Training::failed, this, [this](const event::Ended& failure, const Training::Waiting& wanted) {
        const auto* resuming = std::get_if<request::Resume>(&wanted.request);
        // A GPU fails within the new plan, which is stored by then.
        const bool was_not_begun = resuming != nullptr && failure.remedy == Remedy::earlier_checkpoint;
        note_trouble(
            wanted.run,
            {.text = failure.error, .remedy = failure.remedy, .more = was_not_begun ? resuming->more : Duration()});
    });
    connect(&training, &Training::set_back, this, [this](const event::Setback& setback) {
        note_trouble(training_.run(), {.text = setback.text, .waits = setback.waits});
    });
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

void RunPage::make_actions() {
    pause_ =
        make_action("pause", tr("&Pause"), Qt::CTRL | Qt::Key_P, [this] { training_.interrupt(Interruption::pause); });
    stop_ = make_action("stop", tr("S&top"), Qt::CTRL | Qt::Key_Period,
                        [this] { training_.interrupt(Interruption::stop); });
    resume_ = make_action("resume", tr("Res&ume"), Qt::CTRL | Qt::Key_R, [this] { resume({}); });
    resume_on_cpu_ =
        make_action("resume_on_cpu", tr("Resume on the CPU"), {}, [this] { resume({.device = {.id = "cpu"}}); });
    resume_earlier_ = make_action("resume_earlier", tr("Go back and resume"), {},
                                  [this] { resume({.more = troubles_[run().id].more, .skips_damaged = true}); });
    extend_ = make_action("extend", tr("Train &more…"), {}, [this] {
        if (const auto minutes = ask_for_minutes(this, tr("Train for how many more minutes?")))
            resume({.more = {.minutes = minutes}});
    });
    auto* others = new QMenu(tr("&Compare with"), this);
    connect(others, &QMenu::aboutToShow, this, [this, others] { list_others(*others); });
    compare_ = others->menuAction();
    compare_->setObjectName("compare");
    fork_ = make_action("fork", tr("For&k…"), {}, [this] { fork(); });
    fork_->setToolTip(
        tr("Go on from a checkpoint as a new run, with other settings. Select one below, or the best is taken."));
    fine_tune_ = make_action("fine_tune", tr("&Fine-tune…"), {},
                             [this] { Q_EMIT fine_tuning_wanted(details_->chosen_checkpoint()); });
    fine_tune_->setToolTip(tr("Teach a copy of a checkpoint another text, or to chat."));
    duplicate_ = make_action("duplicate", tr("Duplicate &settings…"), Qt::CTRL | Qt::Key_D,
                             [this] { Q_EMIT new_run_wanted(request_to_repeat(run())); });
    duplicate_->setToolTip(tr("Start again from the beginning with these settings, after changing any of them."));
    report_ = make_action("report", tr("Save a rep&ort…"), {}, [this] {
        // Made now, since another run may be on show by the time that a file has been chosen.
        const auto contents = [page = report_on(watched_.history(), details_->notes())] { return page; };
        error_->report(save_as(this, to_qt(run().name) + ".html", tr("Web page"), contents));
    });
    report_->setToolTip(tr("One web page with the curves, samples, settings and your notes."));
    export_ = make_action("export", tr("&Export…"), {}, [this] { export_run(); });
    rename_ = make_action("rename", tr("&Rename…"), Qt::Key_F2, [this] { rename(); });
    delete_ = make_action("delete", tr("&Delete…"), {}, [this] { remove(); });
}

/// A button for each action that can be taken now.
QLayout* RunPage::make_buttons() {
    QBoxLayout* buttons = row({});
    for (const QAction* action : training_actions() + QList{export_}) {
        QPushButton* shown = button_for(*action);
        if (action == resume_) shown->setProperty("look", "primary");
        connect(action, &QAction::enabledChanged, shown, &QWidget::setVisible);
        buttons->addWidget(shown);
    }
    QPushButton* more = named(button("", "···"), "more", tr("More actions"));
    more->setMenu(new QMenu(more));
    more->menu()->addActions(library_actions());
    buttons->addWidget(more);
    return buttons;
}

void RunPage::list_others(QMenu& menu) {
    constexpr qsizetype most = 15;
    menu.clear();
    for (const Run& other : runs_.records()) {
        if (other.id != run().id && menu.actions().size() < most)
            menu.addAction(to_qt(other.name).replace('&', "&&"), this,
                           [this, id = other.id] { Q_EMIT comparison_wanted(id); });
    }
    menu.addSeparator();
    menu.addAction(tr("Or Ctrl+click any runs in the list"))->setEnabled(false);
}

void RunPage::show_run(const Run& run) {
    if (run.id == watched_.run().id) return;
    error_->report(troubles_[run.id].text);
    chat_->show_partner(partner_for(run));
    inspect_->show_model(run.name, true, to_qt(run.settings.sample_prompt));
    watched_.watch(run);
}

void RunPage::show_progress() {
    tabs_->setCurrentWidget(progress_);
    tabs_->setFocus();
}

void RunPage::resume(request::Resume request) {
    request.run = run().name;
    training_.start({.name = run().name, .request = request, .run = run().id});
}

void RunPage::note_trouble(RunId troubled, const Trouble& trouble) {
    if (troubled == 0) return;
    troubles_[troubled] = trouble;
    if (troubled == run().id) error_->report(trouble.text);
    update_header();
}

void RunPage::fork() {
    const QString name = runs_.free_name(tr("%1 fork").arg(to_qt(run().name)));
    if (const auto request = ask_how_to_fork(this, run(), details_->chosen_checkpoint(), name))
        training_.start({.name = request->name, .request = *request});
}

void RunPage::export_run() {
    engine_.post(
        request::ListCheckpoints{run().name}, this,
        on_events([this, run = run()](const event::CheckpointsListed& listed) {
            if (listed.checkpoints.empty()) {
                error_->report(tr("There is no checkpoint to export yet; let it train a little longer").toStdString());
                return;
            }
            (new ExportDialog(engine_, run.name, to_qt(run.name), listed.checkpoints, run.settings.trainable.rank > 0,
                              this))
                ->open();
        }));
}

void RunPage::rename() {
    const std::string old_name = run().name;
    const auto name = ask_for_text(this, tr("The run's new name:"), to_qt(old_name));
    if (name && name != to_qt(old_name))
        change_library(request::RenameRun{.run = old_name, .name = name->toStdString()});
}

void RunPage::remove() {
    const std::string name = run().name;
    if (confirm_deletion(this, tr("Delete “%1”?").arg(to_qt(name)),
                         tr("Its model and conversations go with it. Your own text files stay.")))
        change_library(request::DeleteRun{name});
}

void RunPage::change_library(Request request) {
    engine_.post(std::move(request), this, on_events([this](const event::Ended& ended) {
                     error_->report(ended.error);
                     runs_.refresh();
                 }));
}

QString RunPage::state_text(bool waits) const {
    const bool is_training = run().status == RunStatus::training;
    const bool is_ours = training_.run() == run().id;
    QString status = status_text(run().status);
    if (training_.is_queued(run().name)) status = tr("Waiting its turn");
    if (is_training && !is_ours) status = tr("Training in another program");
    if (is_ours && !is_training && !training_.is_ending() && run().progress < 1) status = tr("Resuming…");
    if (is_ours && is_training && training_.is_ending()) status = tr("Saving…");
    if (is_ours && waits) status = tr("Paused until it can be saved");
    const bool knows_end = is_ours && is_training && !waits && seconds_left_ > 0;
    const QString time = knows_end ? tr("%1 left") : tr("trained for %1");
    const RunSettings& settings = run().settings;
    return QStringList{status,
                       settings.is_fine_tuning()
                           ? tr("%1, on %2").arg(method_text(settings.trainable), without_owner(settings.origin.name))
                           : parameters_text(settings.model),
                       to_qt(run().device_name),
                       time.arg(to_qt(clock_time(knows_end ? seconds_left_ : run().now.seconds)))}
        .join("  ·  ");
}

void RunPage::update_header() {
    const bool is_ours = training_.run() == run().id;
    const bool is_idle =
        isVisible() && run().status != RunStatus::training && !is_ours && !training_.is_queued(run().name);
    pause_->setEnabled(isVisible() && is_ours && !training_.is_ending());
    stop_->setEnabled(pause_->isEnabled());
    resume_->setEnabled(is_idle && run().status != RunStatus::finished);
    const Trouble& trouble = troubles_[run().id];
    resume_on_cpu_->setEnabled(is_idle && trouble.remedy == Remedy::cpu);
    resume_earlier_->setEnabled(is_idle && trouble.remedy == Remedy::earlier_checkpoint);
    extend_->setEnabled(is_idle && run().status == RunStatus::finished);
    for (QAction* action : {fork_, fine_tune_, duplicate_, report_, export_}) action->setEnabled(isVisible());
    for (QAction* action : {rename_, delete_}) action->setEnabled(is_idle);
    compare_->setEnabled(isVisible() && runs_.rowCount() > 1);
    if (run().id == 0) return;

    state_->setText(state_text(trouble.waits));
    title_->setText(to_qt(run().name));
    setWindowTitle(to_qt(run().name));
    bar_->setValue(static_cast<int>(run().progress * bar_->maximum()));
    bar_->setVisible(run().status != RunStatus::finished);
    chat_->set_name(run().name);
    inspect_->set_name(run().name);
}

}  // namespace parrotlet::window
