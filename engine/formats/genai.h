// Reads the zips that the GenAI NanoGPT teaching library saves.
#pragma once

#include "engine/formats/model_file.h"

namespace parrotlet {

bool is_genai_zip(const std::filesystem::path& path);

ModelFile read_genai_zip(const std::filesystem::path& path);

}  // namespace parrotlet
