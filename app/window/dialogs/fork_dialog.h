// Asks how a new run should go on from a checkpoint.
#pragma once

#include <QWidget>

#include "engine/jobs/requests.h"

namespace parrotlet::window {

/// `checkpoint` is one of the run's, named as in ModelChoice.
std::optional<request::Fork> ask_how_to_fork(QWidget* parent, const Run& run, const std::string& checkpoint,
                                             const QString& name);

}  // namespace parrotlet::window
