// Reads a user's files, folders and zips as documents, a piece at a time, and says what it leaves out.
#pragma once

#include <stop_token>

#include "engine/data/source.h"
#include "engine/progress.h"

namespace parrotlet {

/// Whether its name is that of a table, or of JSON.
bool has_columns(const std::filesystem::path& file);

/// Throws if a file or folder that was given by name has nothing to learn from. `survey` then has what was found so
/// far.
void read_source(const TextSource& source, Survey& survey, const TakeDocument& take, SharedProgress& progress,
                 const std::stop_token& stop = {});

}  // namespace parrotlet
