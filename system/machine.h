// What the operating system says about this machine and its user.
#pragma once

#include <cstddef>
#include <filesystem>

namespace parrotlet::system {

size_t memory_bytes();

/// Asks for large pages, with which a walk down the columns of a matrix misses the address cache far less often.
void prefer_large_pages(void* memory, size_t bytes);

/// Hands back what the allocator keeps of many small things that have been freed.
void return_free_memory();

/// The processors that this process may run on.
size_t processor_count();

/// Where the user's applications keep their data.
std::filesystem::path data_folder();

/// Where they keep what can be made again. Empty if there is no such place.
std::filesystem::path cache_folder();
std::filesystem::path settings_folder();

bool standard_input_is_terminal();
bool standard_error_is_terminal();

}  // namespace parrotlet::system
