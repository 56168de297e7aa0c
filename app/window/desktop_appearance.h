// Whether the desktop is dark, which Qt 6.4 does not know. Each operating system has a source file of its own.
#pragma once

#include <QObject>
#include <functional>

namespace parrotlet::window {

/// Calls `on_answer` if the desktop has a preference, and at each change, for as long as `owner` lives.
void follow_desktop_appearance(QObject* owner, std::function<void(bool is_dark)> on_answer);

}  // namespace parrotlet::window
