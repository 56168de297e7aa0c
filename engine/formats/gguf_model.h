// A model in GGUF, with the keys and conventions of llama.cpp.
#pragma once

#include "engine/formats/model_file.h"

namespace parrotlet {

ModelFile read_gguf_model(const system::MappedFile& file);

/// Throws, saying why, if llama.cpp could not run the model as it is. `type` is that of most of the tensors.
void write_gguf_model(const std::filesystem::path& path, const std::string& name, const ModelFile& model,
                      ElementType type, std::vector<TensorToWrite> tensors);

}  // namespace parrotlet
