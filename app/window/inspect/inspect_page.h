// Looks inside a model, also while it trains: what it makes of a text, its vocabulary, and its parts.
#pragma once

#include <QTabWidget>
#include <QTimer>

#include "app/window/engine_bridge.h"
#include "app/window/inspect/token_strip.h"
#include "app/window/inspect/vocabulary_view.h"

namespace parrotlet::window {

class InspectPage : public QWidget {
    Q_OBJECT

public:
    explicit InspectPage(EngineBridge& engine);

    /// `name` is as the engine knows it. Until the user types a text, the `example` is inspected.
    void show_model(const std::string& name, bool is_run, const QString& example);
    void set_name(const std::string& name) { name_ = name; }

protected:
    void showEvent(QShowEvent* /*event*/) override { load(); }

private:
    void add_views();
    void load();
    void inspect();
    void show_description(const event::ModelDescribed& described);
    void show_inspection();

    LatestJob inspecting_, describing_, listing_;
    std::string name_;
    bool is_run_ = false;
    bool is_described_ = false;
    Inspected inspection_;
    QTimer typing_;

    QLineEdit* text_;
    QComboBox* checkpoint_;
    QLabel* state_;
    ErrorNotice* error_;
    TokenStrip* tokens_;
    QTabWidget* views_;
    QComboBox* layer_;
    QComboBox* head_;
    Grid* attention_;
    Grid* predictions_;
    Grid* experts_;
    VocabularyView* vocabulary_;
    QBoxLayout* diagram_;
};

}  // namespace parrotlet::window
