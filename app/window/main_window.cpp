#include "app/window/main_window.h"

#include <QActionGroup>
#include <QDropEvent>
#include <QMenuBar>
#include <QMessageBox>
#include <QScreen>

#include "app/window/dialogs/questions.h"
#include "app/window/dialogs/settings_dialog.h"
#include "app/window/pages/comparison_page.h"
#include "app/window/pages/get_model_page.h"
#include "app/window/pages/model_page.h"
#include "app/window/pages/new_run_page.h"
#include "app/window/pages/run_page.h"
#include "app/window/pages/welcome_page.h"
#include "app/window/strings.h"
#include "app/window/widgets/sidebar.h"
#include "engine/formats/model_file.h"

namespace parrotlet::window {

MainWindow::MainWindow(const std::filesystem::path& home)
    : preferences_(to_qt((home / "window.ini").string()), QSettings::IniFormat),
      theme_(static_cast<Appearance>(preferences_.value("appearance").toInt())),
      engine_(home),
      training_(engine_),
      runs_(engine_, training_),
      models_(engine_),
      sidebar_(new Sidebar(runs_, models_, training_)),
      error_(new ErrorNotice("library_error")),
      start_error_(new ErrorNotice("start_error")),
      pages_(named(new OfAnyHeight<QStackedWidget>, "pages", {})),
      welcome_(new WelcomePage),
      new_run_(new NewRunPage(engine_, runs_, models_, training_)),
      run_(new RunPage(engine_, runs_, training_)),
      comparison_(new ComparisonPage(engine_, runs_, training_)),
      get_model_(new GetModelPage(engine_)),
      model_(new ModelPage(engine_, models_)) {
    engine_.usual_device = device_in(preferences_);
    setWindowIcon(QIcon(":/parrotlet.svg"));
    // The first page is blank, for the moment until the library has been read.
    for (QWidget* page :
         std::initializer_list<QWidget*>{new QWidget, welcome_, new_run_, run_, comparison_, get_model_, model_})
        pages_->addWidget(page);
    setCentralWidget(new QWidget);
    centralWidget()->setLayout(row({{sidebar_}, {column({{error_}, {start_error_}, {pages_, 1}}, 0), 1}}, 0));
    sidebar_->add_run_actions(run_->library_actions());
    add_menus();
    update_title();
    setAcceptDrops(true);
    if (!restoreGeometry(preferences_.value("geometry").toByteArray()))
        resize(QSize(1180, 740).boundedTo(screen()->availableSize()));
    connect_pages();
    Theme::apply_style_sheet();
}

void MainWindow::connect_pages() {
    connect(sidebar_, &Sidebar::new_run_wanted, this, [this] { show_page(new_run_); });
    connect(sidebar_, &Sidebar::runs_chosen, this, &MainWindow::show_runs);
    connect(run_, &RunPage::comparison_wanted, sidebar_, &Sidebar::also_select_run);
    connect(run_, &RunPage::new_run_wanted, this, [this](const request::Train& request) {
        new_run_->fill_from(request);
        show_page(new_run_);
    });
    connect(welcome_, &WelcomePage::text_chosen, this, &MainWindow::open);
    const auto fine_tune = [this](const std::string& model) {
        new_run_->choose_base(model);
        show_page(new_run_);
    };
    connect(run_, &RunPage::fine_tuning_wanted, this, fine_tune);
    connect(model_, &ModelPage::fine_tuning_wanted, this, fine_tune);
    connect(run_, &QWidget::windowTitleChanged, this, &MainWindow::update_title);
    connect(sidebar_, &Sidebar::new_model_wanted, this, [this] { show_page(get_model_); });
    connect(sidebar_, &Sidebar::model_chosen, this, &MainWindow::show_model);
    connect(welcome_, &WelcomePage::model_wanted, this, [this] { show_page(get_model_); });
    connect(get_model_, &GetModelPage::wants_attention, this, [this] { show_page(get_model_); });
    connect(get_model_, &GetModelPage::model_added, this, [this](const ImportedModel& model) {
        models_.update(model);
        // A download that ends must not take the user away from whatever they have moved on to.
        if (pages_->currentWidget() != get_model_) return;
        sidebar_->select_model(model.id);
        model_->setFocus();
    });
    connect(&runs_, &RunList::refreshed, &models_, &ModelList::refresh);
    connect(&models_, &ModelList::refreshed, this, &MainWindow::follow_library);
    connect(&runs_, &RunList::failed, error_, &ErrorNotice::report);
    connect(&training_, &Training::advanced, this,
            [this](const event::RunAdvanced& progress) { runs_.update(progress.run); });
    connect(&training_, &Training::created, this, [this](RunId run) {
        if (training_.is_unattended()) return;
        sidebar_->select_run(run);
        run_->show_progress();
    });
    connect(&training_, &Training::failed, this, &MainWindow::report_failure);
}

/// A run that exists shows its own.
void MainWindow::report_failure(const event::Ended& failure, const Training::Waiting& wanted) {
    runs_.refresh();
    if (wanted.run != 0) return;
    if (pages_->currentWidget() == new_run_ && !training_.is_unattended()) {
        new_run_->report(failure.error);
    } else {
        start_error_->report(
            tr("“%1” could not start: %2").arg(to_qt(wanted.name), to_qt(failure.error)).toStdString());
    }
}

void MainWindow::open(const TextSource& text) {
    if (text.empty()) return;
    if (!text.files.empty() && std::ranges::all_of(text.files, looks_like_a_model)) {
        get_model_->open_models(text.files);
        return;
    }
    new_run_->choose_text(text);
    show_page(new_run_);
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    // Not text dragged from within the window, and always as a copy, so that the other program keeps its own.
    if (event->source() != nullptr || text_source_of(*event->mimeData()).empty()) return;
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

void MainWindow::dropEvent(QDropEvent* event) {
    open(text_source_of(*event->mimeData()));
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

void MainWindow::closeEvent(QCloseEvent* event) {
    if ((!training_.queue().empty() || training_.is_preparing()) &&
        !confirm_deletion(this, tr("Quit, and drop the runs that have not begun?"),
                          tr("A run that is training is saved, ready to resume."), tr("&Quit"))) {
        event->ignore();
        return;
    }
    preferences_.setValue("geometry", saveGeometry());
    QMainWindow::closeEvent(event);
}

void MainWindow::add_menus() {
    QMenu* file = menuBar()->addMenu(tr("&File"));
    file->addAction(tr("&New run"), QKeySequence::New, this, [this] { show_page(new_run_); });
    file->addAction(tr("&Open text…"), QKeySequence::Open, this, [this] { open(ask_for_files(this)); });
    file->addSeparator();
    file->addAction(tr("&Get a model"), this, [this] { show_page(get_model_); });
    file->addAction(tr("Open a &model file…"), Qt::CTRL | Qt::SHIFT | Qt::Key_O, get_model_,
                    &GetModelPage::ask_for_model_file);
    file->addAction(tr("Open a model &folder…"), get_model_, &GetModelPage::ask_for_model_folder);
    QAction* exporting = file->addAction(tr("&Export…"), Qt::CTRL | Qt::Key_E, this, [this] {
        pages_->currentWidget() == run_ ? run_->export_run() : model_->export_model();
    });
    exporting->setEnabled(false);
    connect(pages_, &QStackedWidget::currentChanged, exporting, [this, exporting] {
        exporting->setEnabled(pages_->currentWidget() == run_ || pages_->currentWidget() == model_);
    });
    file->addSeparator();
    file->addAction(tr("&Settings…"), Qt::CTRL | Qt::Key_Comma, this,
                    [this] { SettingsDialog(engine_, preferences_, this).exec(); })
        ->setObjectName("settings");
    file->addAction(tr("&Quit"), Qt::CTRL | Qt::Key_Q, this, &QWidget::close);

    QMenu* run = menuBar()->addMenu(tr("&Run"));
    run->addActions(run_->training_actions());
    run->addSeparator();
    run->addActions(run_->library_actions());

    add_appearance_menu(*menuBar()->addMenu(tr("&View")));

    menuBar()->addMenu(tr("&Help"))->addAction(tr("&About Parrotlet"), this, [this] {
        QMessageBox::about(
            this, "Parrotlet",
            tr("Parrotlet %1 trains small GPTs on your own text.\nIt is free software, under the GNU GPL, version 3.")
                .arg(PARROTLET_VERSION));
    });
}

void MainWindow::add_appearance_menu(QMenu& menu) {
    auto* group = new QActionGroup(this);
    for (const auto& [appearance, text] : {std::pair(Appearance::system, tr("As the &system")),
                                           {Appearance::light, tr("&Light")},
                                           {Appearance::dark, tr("&Dark")}}) {
        QAction* action = group->addAction(menu.addAction(text, this, [this, chosen = appearance] {
            theme_.set_appearance(chosen);
            preferences_.setValue("appearance", static_cast<int>(chosen));
        }));
        action->setObjectName(std::array{"system", "light", "dark"}.at(static_cast<size_t>(appearance)));
        action->setCheckable(true);
        action->setChecked(preferences_.value("appearance").toInt() == static_cast<int>(appearance));
    }
}

void MainWindow::show_page(QWidget* page) {
    pages_->setCurrentWidget(page);
    start_error_->report({});
    const bool is_of_runs = page == run_ || page == comparison_;
    if (!is_of_runs) sidebar_->select_run(0);
    if (page != model_) sidebar_->select_model(0);
    if (!is_of_runs && page != model_) page->setFocus();
    update_title();
}

void MainWindow::show_runs(const std::vector<RunId>& runs) {
    if (runs.size() > 1) {
        comparison_->show_runs(runs);
        show_page(comparison_);
    } else {
        run_->show_run(runs_.at(runs_.index_of(runs.front())));
        show_page(run_);
    }
}

void MainWindow::show_model(ModelId model) {
    model_->show_model(models_.at(models_.index_of(model)));
    show_page(model_);
}

/// At the start, and when what is on show has gone, shows the newest run or else the newest model.
void MainWindow::follow_library() {
    error_->report({});
    const QWidget* shown = pages_->currentWidget();
    if (shown == new_run_ || shown == get_model_ || (shown == comparison_ && runs_.rowCount() > 1) ||
        (shown == run_ && runs_.index_of(run_->run().id).isValid()) ||
        (shown == model_ && models_.index_of(model_->model().id).isValid()))
        return;
    if (runs_.rowCount() > 0) {
        sidebar_->select_run(runs_.at(runs_.index(0)).id);
    } else if (models_.rowCount() > 0) {
        sidebar_->select_model(models_.at(models_.index(0)).id);
    } else if (shown != welcome_) {
        show_page(welcome_);
    }
}

void MainWindow::update_title() {
    // Qt takes a single "[*]" for its mark of unsaved work.
    const QString subject = pages_->currentWidget()->windowTitle().replace("[*]", "[*][*]");
    setWindowTitle(subject.isEmpty() ? "Parrotlet" : subject + " – Parrotlet");
}

}  // namespace parrotlet::window
