// Writes a model for other programs, and proves what it wrote by reading it back.
#pragma once

#include <stop_token>

#include "engine/formats/export_options.h"
#include "engine/formats/model_file.h"
#include "engine/progress.h"

namespace parrotlet {

struct ExportSource {
    std::string name;
    std::filesystem::path path;  ///< Of an imported model, which its own export must not replace.
    ModelFile model;
    std::string base_name;  ///< If it was fine-tuned.
    std::string origin;     ///< For the model card, in Markdown.
    Tokens test_text;       ///< On which the predictions are compared.
    std::string test_text_name;
};

/// As llama-quantize has it: whatever makes the logits keeps more bits, and rows must be whole blocks.
ElementType type_for(const Part& part, const ModelConfig& config, ExportFormat format, ElementType wanted);

/// Nothing reaches the destination unless all of it is written and checked. It uses a CPU device of its own.
ExportReport export_model(const ExportSource& source, const ExportOptions& options, SharedProgress& progress,
                          const std::stop_token& stop);

}  // namespace parrotlet
