// The few questions that the window asks in a dialog.
#pragma once

#include <QCoreApplication>
#include <QInputDialog>
#include <QMessageBox>
#include <QPushButton>

namespace parrotlet::window {

inline bool confirm_deletion(QWidget* parent, const QString& question, const QString& consequence,
                             const QString& verb = QCoreApplication::translate("Questions", "&Delete")) {
    QMessageBox box(QMessageBox::NoIcon, "Parrotlet", {}, QMessageBox::Cancel, parent);
    box.setTextFormat(Qt::PlainText);
    box.setText(question + "\n\n" + consequence);
    const QPushButton* deletion = box.addButton(verb, QMessageBox::DestructiveRole);
    box.setDefaultButton(QMessageBox::Cancel);
    box.exec();
    return box.clickedButton() == deletion;
}

inline bool confirm_replacing(QWidget* parent, const QString& file,
                              const QString& consequence = QCoreApplication::translate("Questions",
                                                                                       "It cannot be brought back.")) {
    return confirm_deletion(parent, QCoreApplication::translate("Questions", "Replace %1?").arg(file), consequence,
                            QCoreApplication::translate("Questions", "&Replace"));
}

inline std::optional<QString> ask_for_text(QWidget* parent, const QString& question, const QString& initial) {
    bool accepted = false;
    const QString text = QInputDialog::getText(parent, "Parrotlet", question, QLineEdit::Normal, initial, &accepted);
    return accepted ? std::optional(text.trimmed()) : std::nullopt;
}

inline std::optional<double> ask_for_minutes(QWidget* parent, const QString& question) {
    bool accepted = false;
    const double minutes = QInputDialog::getDouble(parent, "Parrotlet", question, 1, 0.01, 100'000, 2, &accepted);
    return accepted ? std::optional(minutes) : std::nullopt;
}

}  // namespace parrotlet::window
