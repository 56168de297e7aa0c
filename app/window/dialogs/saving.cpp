#include "app/window/dialogs/saving.h"

#include <QFileDialog>
#include <QFileInfo>
#include <QRegularExpression>

#include "app/window/dialogs/questions.h"
#include "system/files.h"

namespace parrotlet::window {

std::string save_as(QWidget* parent, const QString& suggestion, const QString& kind,
                    const std::function<QByteArray()>& contents) {
    const QString ending = suggestion.section('.', -1);
    QFileDialog dialog(parent, {}, {}, QString("%1 (*.%2)").arg(kind, ending));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.selectFile(
        QString(suggestion).replace(QRegularExpression(R"([/\\:]|^\.)"), "_"));  // It may be a run's name.
    if (dialog.exec() != QDialog::Accepted) return {};
    QString file = dialog.selectedFiles().front();
    // Not by setDefaultSuffix, which comes after a native dialog has asked about replacing.
    if (QFileInfo(file).suffix().isEmpty()) {
        file += '.' + ending;
        if (QFileInfo::exists(file) && !confirm_replacing(parent, file)) return {};
    }
    try {
        system::write_durably(file.toStdString(), {system::bytes_of(contents())});
        return {};
    } catch (const std::exception& error) {
        return error.what();
    }
}

}  // namespace parrotlet::window
