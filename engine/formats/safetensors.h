// Files of named tensors in the safetensors format. Those of a checkpoint have a checksum in their metadata.
#pragma once

#include <map>

#include "engine/formats/elements.h"

namespace parrotlet {

struct NamedTensor {
    std::string name;
    std::vector<size_t> shape;
    std::span<const float> values;
};

/// In f32, with a checksum.
void write_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors);
/// One at a time, and so without one.
void write_safetensors(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);

/// Only our own checkpoints are sure to have one.
enum class Checksum : std::uint8_t { optional, required };

/// The tensors point into `file`. Throws if it is cut off, or its data does not match a checksum that it has.
/// Tensors that `is_ignored` are left out, whatever their type.
std::map<std::string, StoredTensor> parse_safetensors(std::string_view file,
                                                      const std::function<bool(const std::string&)>& is_ignored = {},
                                                      Checksum checksum = Checksum::optional);

/// A file of our own.
class SafetensorsFile {
public:
    /// Throws Damaged, naming the file, if it is gone, is cut off or its data has changed.
    explicit SafetensorsFile(std::filesystem::path path);

    /// Valid while the file lives. Throws unless there is such a tensor of `size` values.
    [[nodiscard]] system::Bytes floats(const std::string& name, size_t size) const;

    [[nodiscard]] const system::MappedFile& mapping() const { return file_; }
    [[nodiscard]] const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }

private:
    std::filesystem::path path_;
    system::MappedFile file_;
    std::map<std::string, StoredTensor> tensors_;
};

}  // namespace parrotlet
