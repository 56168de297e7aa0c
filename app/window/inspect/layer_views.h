// What the layers made of a text, as the contents of grids.
#pragma once

#include "app/window/widgets/grid.h"
#include "engine/model/inspection.h"

namespace parrotlet::window {

using Inspected = std::shared_ptr<const Inspection>;

/// With its spaces and line ends made visible.
QString token_text(const std::string& token);

/// A row for each token that looks, and a column for each that is looked at. Without a head, the mean of all.
GridContents attention_of(const Inspected& inspection, size_t layer, std::optional<size_t> head);

// These have a column for each token, and a row for each layer, with the last on top.
GridContents predictions_of(const Inspected& inspection);
GridContents experts_of(const Inspected& inspection);

}  // namespace parrotlet::window
