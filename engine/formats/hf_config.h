// A model's configuration as transformers writes it in config.json.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "engine/model/config.h"

namespace parrotlet {

/// Refuses, by name, a field that would change the model in a way that we do not implement.
void from_json(const nlohmann::json& json, ModelConfig& config);
void to_json(nlohmann::json& json, const ModelConfig& config);

/// With all else that transformers should find in an export.
nlohmann::json complete_hf_config(const ModelConfig& config);

/// By the name that both transformers and llama.cpp give it. Throws if we lack it.
Architecture hf_architecture(const std::string& name);

ModelConfig read_hf_config(const std::filesystem::path& path);

}  // namespace parrotlet
