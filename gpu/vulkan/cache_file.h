// A file of what was slow to work out for one driver. It is only ever a saving: without it, the work is done again.
#pragma once

#include <filesystem>
#include <string>

#include "gpu/vulkan/vulkan_device.h"

namespace parrotlet::gpu::vulkan {

class CacheFile {
public:
    /// Without a folder, nothing is kept.
    CacheFile(const std::filesystem::path& folder, const Offer& offer, std::string_view kind);

    /// Empty if the file is missing, damaged, or from another driver or other shaders.
    [[nodiscard]] std::string read() const;
    void write(std::string_view contents) const noexcept;

private:
    [[nodiscard]] std::string heading_for(std::string_view contents) const;

    std::filesystem::path path_;
    std::string fingerprint_;
};

}  // namespace parrotlet::gpu::vulkan
