// Chooses the device, the threads and the library's folder.
#pragma once

#include <QDialog>
#include <QLineEdit>
#include <QSettings>
#include <QSpinBox>

#include "app/window/engine_bridge.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {

DeviceChoice device_in(const QSettings& preferences);

class SettingsDialog : public QDialog {
    Q_OBJECT

public:
    SettingsDialog(EngineBridge& engine, QSettings& preferences, QWidget* parent);

    void accept() override;

private:
    EngineBridge& engine_;
    QSettings& preferences_;
    LatestJob listing_;
    QComboBox* device_;
    QSpinBox* threads_;
    QLineEdit* folder_;
    ErrorNotice* error_;
};

}  // namespace parrotlet::window
