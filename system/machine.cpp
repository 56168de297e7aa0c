#include "system/machine.h"

#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <stdexcept>

namespace parrotlet::system {
namespace {

/// Empty if there is no home folder either.
std::filesystem::path folder_from(const char* variable, const char* in_home) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder == '/') return folder;
    const char* home = std::getenv("HOME");
    return home != nullptr ? std::filesystem::path(home) / in_home : std::filesystem::path();
}

}  // namespace

size_t memory_bytes() {
    return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

void prefer_large_pages(void* memory, size_t bytes) {
    constexpr size_t large_page = 2 << 20;
    if (std::align(large_page, large_page, memory, bytes) != nullptr)
        madvise(memory, bytes / large_page * large_page, MADV_HUGEPAGE);
}

void return_free_memory() {
    malloc_trim(0);
}

size_t processor_count() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? static_cast<size_t>(CPU_COUNT(&allowed)) : 1;
}

std::filesystem::path data_folder() {
    std::filesystem::path folder = folder_from("XDG_DATA_HOME", ".local/share");
    if (folder.empty()) throw std::runtime_error("there is no home folder to keep runs in; set PARROTLET_HOME");
    return folder;
}

std::filesystem::path cache_folder() {
    return folder_from("XDG_CACHE_HOME", ".cache");
}

std::filesystem::path settings_folder() {
    return folder_from("XDG_CONFIG_HOME", ".config");
}

bool standard_input_is_terminal() {
    return isatty(STDIN_FILENO) != 0;
}

bool standard_error_is_terminal() {
    return isatty(STDERR_FILENO) != 0;
}

}  // namespace parrotlet::system
