// A model as the folder that transformers loads: config.json, tokenizer.json and safetensors, whole or in shards.
#pragma once

#include "engine/formats/model_file.h"

namespace parrotlet {

constexpr std::string_view hf_weights = "model.safetensors";
constexpr std::string_view hf_index = "model.safetensors.index.json";

/// The files of weights that an index lists. Throws if one would lie outside the folder.
std::vector<std::string> shards_in(const std::filesystem::path& index);
/// The one file of weights, or else the index, or else nothing.
std::filesystem::path hf_weights_in(const std::filesystem::path& folder);

/// The names of all the files there that `read_hf_folder` reads.
std::vector<std::string> files_of_hf_folder(const std::filesystem::path& folder);

ModelFile read_hf_folder(const std::filesystem::path& folder);

/// All but the model card, into a folder that exists.
void write_hf_folder(const std::filesystem::path& folder, const ModelFile& model,
                     const std::vector<TensorToWrite>& tensors);

}  // namespace parrotlet
