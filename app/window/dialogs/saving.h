// Asks where to save something, and saves it.
#pragma once

#include <QWidget>
#include <functional>

namespace parrotlet::window {

/// `kind` names files with the ending that `suggestion` has. Returns what went wrong, if anything did.
std::string save_as(QWidget* parent, const QString& suggestion, const QString& kind,
                    const std::function<QByteArray()>& contents);

}  // namespace parrotlet::window
