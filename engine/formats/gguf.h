// The GGUF container: named values and named tensors. gguf_model.h gives them their meaning.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <variant>

#include "engine/formats/elements.h"

namespace parrotlet {

struct GgufContents {
    nlohmann::json values;
    std::map<std::string, StoredTensor> tensors;  ///< They point into the file.
};

/// Throws if the file is cut off or damaged, or has a type of tensor that we lack.
GgufContents parse_gguf(std::string_view file);

/// llama.cpp insists on each value's exact type.
using GgufValue =
    std::variant<std::uint32_t, float, bool, std::string, std::vector<std::string>, std::vector<std::int32_t>>;
using GgufValues = std::map<std::string, GgufValue>;

void write_gguf(const std::filesystem::path& path, const GgufValues& values, const std::vector<TensorToWrite>& tensors);

}  // namespace parrotlet
