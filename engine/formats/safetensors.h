// Files of named f32 tensors in the safetensors format, with a checksum of their data in the metadata.
#pragma once

#include <map>
#include <string>

#include "system/files.h"

namespace parrotlet {

struct NamedTensor {
    std::string name;
    std::vector<size_t> shape;
    std::span<const float> values;
};

void write_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors);

class SafetensorsFile {
public:
    /// Throws, naming the file, if it is cut off or its data has changed.
    explicit SafetensorsFile(std::filesystem::path path);

    /// Valid while the file lives. Throws unless there is such a tensor of `size` values.
    [[nodiscard]] std::span<const float> values(const std::string& name, size_t size) const;

private:
    void read_header();

    std::filesystem::path path_;
    system::MappedFile file_;
    std::map<std::string, std::span<const float>> tensors_;
};

}  // namespace parrotlet
