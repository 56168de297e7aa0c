// The form that starts a run: the text, the time and the device, and the plan that Parrotlet proposes for them.
#pragma once

#include <QDoubleSpinBox>

#include "app/window/view_models/model_list.h"
#include "app/window/view_models/run_list.h"
#include "app/window/view_models/training.h"
#include "app/window/widgets/advanced_options.h"
#include "app/window/widgets/text_picker.h"

namespace parrotlet::window {

class NewRunPage : public QWidget {
    Q_OBJECT

public:
    NewRunPage(EngineBridge& engine, const RunList& runs, const ModelList& models, Training& training);

    void choose_text(const TextSource& text) { text_->choose(text); }
    /// By the name that the engine knows it by.
    void choose_base(const std::string& model);
    /// With all of its text and settings, and a name like its own.
    void fill_from(const request::Train& request);
    void report(const std::string& error) { error_->report(error); }

protected:
    void showEvent(QShowEvent* event) override;

private:
    QWidget* make_settings();
    [[nodiscard]] request::Train make_request() const;
    void list_bases();
    void suggest_name();
    void propose_plan();
    void show_plan(const event::PlanProposed& proposal);
    void update_buttons();
    void start();

    const RunList& runs_;
    const ModelList& models_;
    Training& training_;
    LatestJob listing_devices_;
    LatestJob planning_;
    bool plan_failed_ = false;

    TextPicker* text_;
    QLineEdit* name_;
    QComboBox* base_;
    QDoubleSpinBox* minutes_;
    QComboBox* device_;
    QPushButton* more_;
    QLabel* plan_;
    AdvancedOptions* advanced_;
    ErrorNotice* error_;
    QLabel* status_;
    QPushButton* cancel_;
    QPushButton* start_;
};

}  // namespace parrotlet::window
