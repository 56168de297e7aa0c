// A diagram of a model: what each part does, and how many parameters it has.
#pragma once

#include <QWidget>

#include "engine/model/config.h"

namespace parrotlet::window {

QLayout* diagram_of(const ModelConfig& config);

}  // namespace parrotlet::window
