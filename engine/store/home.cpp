#include "engine/store/home.h"

#include "system/files.h"
#include "system/machine.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;

fs::path file_of_the_choice() {
    return system::settings_folder() / "parrotlet" / "home";
}

}  // namespace

fs::path default_home() {
    const char* given = std::getenv("PARROTLET_HOME");
    return given != nullptr && *given != '\0' ? given : chosen_home();
}

fs::path chosen_home() {
    const fs::path file = file_of_the_choice();
    if (std::error_code unreadable; file.is_absolute() && fs::exists(file, unreadable))
        return system::MappedFile(file).text();
    return system::data_folder() / "parrotlet";
}

void choose_home(const fs::path& folder) {
    fs::create_directories(folder);
    fs::create_directories(file_of_the_choice().parent_path());
    system::write_durably(file_of_the_choice(), {system::bytes_of(fs::absolute(folder).string())});
}

}  // namespace parrotlet
