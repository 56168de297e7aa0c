// What it takes to make a run again, with all that the planner chose spelled out.
#pragma once

#include "engine/jobs/requests.h"

namespace parrotlet {

/// Its text is empty if that was pasted, or if the run is older than the record of it.
request::Train request_to_repeat(const Run& run);

/// The same for a shell. Of a fork, it is the command that forks its parent again.
std::string command_to_repeat(const Run& run, const std::string& new_name);

}  // namespace parrotlet
