// The devices, as the entries of a list.
#pragma once

#include <QComboBox>

#include "app/window/engine_bridge.h"

namespace parrotlet::window {

/// Adds them once the engine has looked. Each entry's data is its id, and that with the `wanted` one becomes current.
void list_devices(LatestJob& job, QComboBox& list, const QString& wanted = {});

}  // namespace parrotlet::window
