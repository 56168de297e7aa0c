// Downloads one file, going on from where an earlier try stopped.
#pragma once

#include <filesystem>

#include "engine/hub/http.h"
#include "engine/progress.h"

namespace parrotlet {

struct RemoteFile {
    std::string url;
    std::string token;
    std::string name;      ///< For messages.
    size_t bytes = 0;      ///< If it is known, like the next.
    std::string checksum;  ///< Forty digits are Git's SHA-1, and sixty-four a SHA-256.
};

/// Where a download lies until it is whole and checked.
std::filesystem::path unfinished_path(const std::filesystem::path& path);

/// Returns the server's last reply. The file is at `path` if that `has_all`. The `progress` starts as `so_far`.
HttpReply download(const RemoteFile& file, const std::filesystem::path& path, Progress so_far, SharedProgress& progress,
                   const std::stop_token& stop);

/// The variable's value, unless it is missing or empty.
std::string from_environment(const char* name, const char* otherwise);

/// huggingface.co, or the hub that HF_ENDPOINT names.
std::string hub_endpoint();

}  // namespace parrotlet
