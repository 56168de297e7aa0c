// What an export is asked for, and what it reports.
#pragma once

#include <cmath>
#include <optional>

#include "engine/formats/elements.h"

namespace parrotlet {

enum class ExportFormat : std::uint8_t { hugging_face, gguf, peft };

struct ExportOptions {
    std::filesystem::path destination;
    ExportFormat format = ExportFormat::gguf;
    std::optional<ElementType> type;  ///< By default, f32 for Hugging Face and f16 for GGUF.
    bool replaces = false;

    [[nodiscard]] std::filesystem::path modelfile() const {
        return std::filesystem::path(destination).replace_extension(".Modelfile");
    }
    /// What the export would write over, or nothing.
    [[nodiscard]] std::filesystem::path obstacle() const;
};

struct ExportReport {
    std::filesystem::path path;
    ElementType type = ElementType::f32;
    size_t bytes = 0;
    size_t tokens = 0;  ///< On which the two losses were measured. An adapter is exact, and has none.
    std::string text_name;
    double loss_before = 0;
    double loss_after = 0;
    std::vector<std::pair<std::string, std::string>> commands;  ///< Each program, and the shell's line to run it.
    std::vector<std::string> notes;

    /// In nats a token, to four places, and never minus zero.
    [[nodiscard]] double cost() const { return std::round((loss_after - loss_before) * 1e4) / 1e4 + 0.0; }
};

}  // namespace parrotlet
