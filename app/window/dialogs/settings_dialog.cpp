#include "app/window/dialogs/settings_dialog.h"

#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>

#include "app/window/strings.h"
#include "app/window/widgets/device_list.h"
#include "engine/error.h"
#include "engine/store/home.h"
#include "system/machine.h"

namespace parrotlet::window {

DeviceChoice device_in(const QSettings& preferences) {
    return {.id = preferences.value("device", "auto").toString().toStdString(),
            .threads = std::min<size_t>(preferences.value("threads").toUInt(), system::processor_count())};
}

SettingsDialog::SettingsDialog(EngineBridge& engine, QSettings& preferences, QWidget* parent)
    : QDialog(parent),
      engine_(engine),
      preferences_(preferences),
      listing_(engine, this),
      device_(named(new QComboBox, "usual_device", tr("Device"))),
      threads_(named(new QSpinBox, "usual_threads", tr("CPU threads"))),
      folder_(named(new QLineEdit(to_qt(chosen_home().string())), "data_folder", tr("Data folder"))),
      error_(new ErrorNotice("settings_error")) {
    setWindowTitle(tr("Settings"));
    device_->addItem(tr("The fastest for each job"), "auto");
    device_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    list_devices(listing_, *device_, to_qt(engine.usual_device.id));
    threads_->setRange(0, static_cast<int>(system::processor_count()));
    threads_->setSpecialValueText(tr("All %1").arg(threads_->maximum()));
    threads_->setButtonSymbols(QAbstractSpinBox::NoButtons);
    threads_->setValue(static_cast<int>(engine.usual_device.threads));
    QPushButton* browse = button("browse_data_folder", tr("Choose…"));
    browse->setAutoDefault(false);
    connect(browse, &QPushButton::clicked, this, [this] {
        const QString chosen = QFileDialog::getExistingDirectory(this, folder_->accessibleName(), folder_->text());
        if (!chosen.isEmpty()) folder_->setText(chosen);
    });

    auto* form = new QFormLayout;
    form->addRow(tr("&Device"), device_);
    form->addRow(tr("CPU &threads"), threads_);
    form->addRow({}, paragraph(tr("Fewer leave more for your other work. A run that is training keeps what it has."),
                               Look::faint));
    form->addRow(tr("Data folder"), row({{folder_, 1}, {browse}}));
    form->addRow({}, paragraph(tr("Where runs and models are kept, from the next start. Those you have stay where they "
                                  "are; to take them along, move what is in the old folder."),
                               Look::faint));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    set_page_layout(this, column({{form}, {error_}, spring, {buttons}}, 14));
    setMinimumWidth(560);
    resize(560, heightForWidth(560));
}

void SettingsDialog::accept() {
    const std::filesystem::path folder = folder_->text().toStdString();
    try {
        if (!folder.is_absolute()) fail("{}", tr("The data folder needs a full path").toStdString());
        if (folder != chosen_home()) choose_home(folder);
    } catch (const std::exception& error) {
        error_->report(error.what());
        return;
    }
    if (!listing_.is_running()) preferences_.setValue("device", device_->currentData());
    preferences_.setValue("threads", threads_->value());
    engine_.usual_device = device_in(preferences_);
    QDialog::accept();
}

}  // namespace parrotlet::window
