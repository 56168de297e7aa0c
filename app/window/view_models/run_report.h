// One HTML page about a run, which needs no other file.
#pragma once

#include "app/window/view_models/run_history.h"

namespace parrotlet::window {

/// It names the files that the run learned from, but not their folders.
QByteArray report_on(const RunHistory& history, const QString& notes);

}  // namespace parrotlet::window
