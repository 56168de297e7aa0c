// Exports a run's checkpoint or an imported model, and then shows what that cost and how to run the result.
#pragma once

#include <QComboBox>
#include <QDialog>
#include <QFormLayout>
#include <QLineEdit>

#include "app/window/engine_bridge.h"
#include "app/window/widgets/work_meter.h"

namespace parrotlet::window {

/// It deletes itself when it is closed.
class ExportDialog : public QDialog {
    Q_OBJECT

public:
    /// `model` is as the engine names it. An imported model has no checkpoints.
    ExportDialog(EngineBridge& engine, std::string model, const QString& title,
                 const std::vector<Checkpoint>& checkpoints, bool has_adapter, QWidget* parent);

    /// While an export is under way, this cancels only that.
    void reject() override;

private:
    [[nodiscard]] bool is_gguf() const;
    void list_checkpoints(const std::vector<Checkpoint>& checkpoints);
    void follow_format();
    void browse();
    void start();
    void show_report(const ExportReport& report);
    void update_controls();

    LatestJob exporting_;
    std::string model_;
    QWidget* form_;
    QComboBox* checkpoint_;
    QComboBox* format_;
    QComboBox* type_;
    QLineEdit* destination_;
    WorkMeter* meter_;
    ErrorNotice* error_;
    QBoxLayout* report_;
    QPushButton* close_;
    QPushButton* start_;
};

}  // namespace parrotlet::window
