// Where the library is, unless a command says otherwise.
#pragma once

#include <filesystem>

namespace parrotlet {

/// $PARROTLET_HOME, or else `chosen_home`.
std::filesystem::path default_home();

/// The folder that was last chosen, or else the platform's place for it.
std::filesystem::path chosen_home();
/// For every later start of the window and of the command line. It moves nothing.
void choose_home(const std::filesystem::path& folder);

}  // namespace parrotlet
