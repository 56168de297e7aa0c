#include "gpu/vulkan/cache_file.h"

#include <fmt/core.h>

#include "system/files.h"

namespace parrotlet::gpu::vulkan {

CacheFile::CacheFile(const std::filesystem::path& folder, const Offer& offer, std::string_view kind)
    : path_(folder.empty() ? folder : folder / fmt::format("{}.{}", offer.file_stem, kind)),
      fingerprint_(offer.fingerprint) {}

std::string CacheFile::read() const {
    try {
        const system::MappedFile file(path_);
        const std::string_view contents = file.text().substr(file.text().find('\n') + 1);
        return std::string(file.text().starts_with(heading_for(contents)) ? contents : "");
    } catch (const std::system_error&) {
        return {};
    }
}

void CacheFile::write(std::string_view contents) const noexcept {
    if (path_.empty()) return;
    try {
        std::filesystem::create_directories(path_.parent_path());
        system::write_durably(path_, {system::bytes_of(heading_for(contents)), system::bytes_of(contents)});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a full disk only costs the next start some time
    }
}

/// With a checksum, because a driver may crash on a damaged pipeline.
std::string CacheFile::heading_for(std::string_view contents) const {
    return fmt::format("{} {:x}\n", fingerprint_, std::hash<std::string_view>()(contents));
}

}  // namespace parrotlet::gpu::vulkan
