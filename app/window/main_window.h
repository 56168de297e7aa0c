// The window: the library at the side, one page beside it, and the menus.
#pragma once

#include <QMainWindow>
#include <QSettings>
#include <QStackedWidget>

#include "app/window/theme.h"
#include "app/window/view_models/model_list.h"
#include "app/window/view_models/run_list.h"
#include "app/window/view_models/training.h"

namespace parrotlet::window {

class ComparisonPage;
class ErrorNotice;
class GetModelPage;
class ModelPage;
class NewRunPage;
class RunPage;
class Sidebar;
class WelcomePage;

/// Destroying it pauses and saves the run that is training.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(const std::filesystem::path& home);

    /// Opens the models that these files are, or else New run with this text, unless it is empty.
    void open(const TextSource& text);

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    void closeEvent(QCloseEvent* event) override;

private:
    void connect_pages();
    void add_menus();
    void add_appearance_menu(QMenu& menu);
    void show_page(QWidget* page);
    void show_runs(const std::vector<RunId>& runs);
    void report_failure(const event::Ended& failure, const Training::Waiting& wanted);
    void show_model(ModelId model);
    void follow_library();
    void update_title();

    QSettings preferences_;
    Theme theme_;
    EngineBridge engine_;
    Training training_;
    RunList runs_;
    ModelList models_;

    Sidebar* sidebar_;
    ErrorNotice* error_;
    ErrorNotice* start_error_;
    QStackedWidget* pages_;
    WelcomePage* welcome_;
    NewRunPage* new_run_;
    RunPage* run_;
    ComparisonPage* comparison_;
    GetModelPage* get_model_;
    ModelPage* model_;
};

}  // namespace parrotlet::window
