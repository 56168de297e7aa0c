#include "app/window/dialogs/saving.h"

#include <QFileDialog>
#include <QRegularExpression>

#include "system/files.h"

namespace parrotlet::window {

std::string save_as(QWidget* parent, const QString& suggestion, const QString& kind,
                    const std::function<QByteArray()>& contents) {
    const QString ending = suggestion.section('.', -1);
    QFileDialog dialog(parent, {}, {}, QString("%1 (*.%2)").arg(kind, ending));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(ending);
    dialog.selectFile(
        QString(suggestion).replace(QRegularExpression(R"([/\\:]|^\.)"), "_"));  // It may be a run's name.
    if (dialog.exec() != QDialog::Accepted) return {};
    try {
        system::write_durably(dialog.selectedFiles().front().toStdString(), {system::bytes_of(contents())});
        return {};
    } catch (const std::exception& error) {
        return error.what();
    }
}

}  // namespace parrotlet::window
