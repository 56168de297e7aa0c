// The prose that goes with an export: its model card, its Modelfile, and the lines that run it.
#pragma once

#include "engine/formats/export.h"

namespace parrotlet {

/// So that it reads as itself in Markdown.
std::string escape_markdown(std::string_view text);

/// So that a shell reads it as one word.
std::string for_the_shell(const std::string& word);

std::string model_card(const ExportSource& source, ExportFormat format);
/// For Ollama, beside the GGUF file of this name.
std::string modelfile(const ModelFile& model, const std::filesystem::path& gguf);
std::vector<std::pair<std::string, std::string>> commands_to_run(const ExportSource& source,
                                                                 const ExportOptions& options);

}  // namespace parrotlet
