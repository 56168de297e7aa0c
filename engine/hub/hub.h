// Downloads a model from huggingface.co, or from the hub that HF_ENDPOINT names.
#pragma once

#include <array>
#include <filesystem>
#include <stop_token>

#include "engine/progress.h"

namespace parrotlet {

struct Suggestion {
    std::string_view repository;
    size_t bytes;
    std::string_view licence;
    bool converses;
};

inline constexpr std::array suggested_models{
    Suggestion{"HuggingFaceTB/SmolLM2-135M-Instruct", 271'000'000, "Apache 2.0", true},
    Suggestion{"HuggingFaceTB/SmolLM2-360M-Instruct", 726'000'000, "Apache 2.0", true},
    Suggestion{"Qwen/Qwen3-0.6B", 1'510'000'000, "Apache 2.0", true},
    Suggestion{"openai-community/gpt2", 549'000'000, "MIT", false},
};

/// The id in what a user gives, which may be the address of the model's page. Throws if it is not one.
std::string repository_id(std::string_view given);

/// The name of a repository's folder.
std::string folder_name_for(const std::string& repository);

/// Fills `folder` with just the files that a model needs, unless it is there already. Until they are whole and checked
/// they are kept beside it, so a download that was cut short goes on where it stopped.
void pull(const std::string& repository, const std::filesystem::path& folder, SharedProgress& progress,
          const std::stop_token& stop);

}  // namespace parrotlet
