// A model's configuration as transformers writes it in config.json.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "engine/model/config.h"

namespace parrotlet {

/// Refuses, by name, a field that would change the model in a way that we do not implement.
void from_json(const nlohmann::json& json, ModelConfig& config);
void to_json(nlohmann::json& json, const ModelConfig& config);

ModelConfig read_hf_config(const std::filesystem::path& path);

}  // namespace parrotlet
