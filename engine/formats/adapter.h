// What fine-tuning has changed in a model: merged into its weights, or on its own in the format of PEFT.
#pragma once

#include <map>

#include "engine/formats/elements.h"
#include "engine/formats/tensor_names.h"

namespace parrotlet {

/// A checkpoint's tensors, by our names. Each replaces a parameter, or is part of its adapter.
class Changes {
public:
    /// Throws unless there is a tensor for each parameter that is trainable.
    Changes(const ModelConfig& config, Trainable trainable, std::map<std::string, StoredTensor> tensors,
            system::MappedFile file);

    [[nodiscard]] bool replaces(const Part& part) const { return tensors_.contains(part.parameter.name); }
    [[nodiscard]] bool adapts(const Part& part) const { return tensors_.contains(down_name(part.parameter)); }
    [[nodiscard]] bool has_adapters() const { return trainable_.rank > 0; }

    [[nodiscard]] std::span<const float> replacement(const Part& part) const;
    /// Adds up · down to the part's `values`.
    void adapt(const Part& part, std::span<float> values) const;

    /// Writes adapter_config.json and adapter_model.safetensors into a folder that exists, and reads the second back.
    void write_peft(const std::filesystem::path& folder, const std::string& base_name) const;

private:
    struct Factors {
        std::span<const float> down, up;
    };
    [[nodiscard]] std::span<const float> floats(const std::string& name) const;
    /// Of the part of an adapter that has this row of the matrix. `up` starts at that row.
    [[nodiscard]] Factors factors_at(const Parameter& matrix, size_t row) const;

    ModelConfig config_;
    Trainable trainable_;
    std::map<std::string, StoredTensor> tensors_;
    system::MappedFile file_;
};

}  // namespace parrotlet
