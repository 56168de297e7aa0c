#include "engine/formats/adapter.h"

#include <algorithm>

#include "engine/formats/reading.h"
#include "engine/formats/safetensors.h"

namespace parrotlet {

Changes::Changes(const ModelConfig& config, Trainable trainable, std::map<std::string, StoredTensor> tensors,
                 system::MappedFile file)
    : config_(config), trainable_(trainable), tensors_(std::move(tensors)), file_(std::move(file)) {
    const std::vector<Parameter> parameters = Layout(config, trainable).parameters;
    const auto is_there = [this](const Parameter& parameter) {
        const auto found = tensors_.find(parameter.name);
        return found != tensors_.end() && found->second.type == ElementType::f32 &&
               found->second.shape == parameter.shape();
    };
    if (parameters.size() != tensors_.size() || !std::ranges::all_of(parameters, is_there))
        fail("the checkpoint does not fit the model that it was fine-tuned from");
}

std::span<const float> Changes::floats(const std::string& name) const {
    const system::Bytes bytes = tensors_.at(name).bytes;
    return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

std::span<const float> Changes::replacement(const Part& part) const {
    return floats(part.parameter.name).subspan(part.first_row * part.columns, part.rows * part.columns);
}

Changes::Factors Changes::factors_at(const Parameter& matrix, size_t row) const {
    const std::vector<size_t> rows = adapted_rows(config_, matrix);
    size_t part = 0;
    while (row >= rows.at(part)) row -= rows[part++];
    const size_t size = trainable_.rank * matrix.columns;
    return {.down = floats(down_name(matrix)).subspan(part * size, size),
            .up = floats(up_name(matrix, part)).subspan(row * trainable_.rank)};
}

void Changes::adapt(const Part& part, std::span<float> values) const {
    const size_t rank = trainable_.rank, columns = part.columns;
    const auto [down, up] = factors_at(part.parameter, part.first_row);
    for (size_t row = 0; row < part.rows; ++row) {
        float* const out = &values[row * columns];
        for (size_t inner = 0; inner < rank; ++inner) {
            const float factor = up[row * rank + inner];
            for (size_t column = 0; column < columns; ++column) out[column] += factor * down[inner * columns + column];
        }
    }
}

void Changes::write_peft(const std::filesystem::path& folder, const std::string& base_name) const {
    std::vector<NamedTensor> tensors;
    std::vector<std::string> modules;
    for (const Part& part : parts_of(config_, Naming::hugging_face)) {
        if (!adapts(part)) continue;
        const std::string& module = modules.emplace_back(part.name.substr(0, part.name.rfind('.')));
        const auto [down, up] = factors_at(part.parameter, part.first_row);
        tensors.push_back({"base_model.model." + module + ".lora_A.weight", {trainable_.rank, part.columns}, down});
        tensors.push_back({"base_model.model." + module + ".lora_B.weight", {part.rows, trainable_.rank}, up});
    }
    // PEFT multiplies an adapter by alpha over the rank, and we by one.
    const nlohmann::json settings{{"peft_type", "LORA"},
                                  {"task_type", "CAUSAL_LM"},
                                  {"base_model_name_or_path", base_name},
                                  {"r", trainable_.rank},
                                  {"lora_alpha", trainable_.rank},
                                  {"lora_dropout", 0.0},
                                  {"bias", "none"},
                                  {"fan_in_fan_out", config_.architecture == Architecture::gpt2},
                                  {"inference_mode", true},
                                  {"target_modules", modules}};
    system::write_durably(folder / "adapter_config.json", {system::bytes_of(settings.dump(2) + '\n')});
    write_safetensors(folder / "adapter_model.safetensors", tensors);
    const SafetensorsFile copy(folder / "adapter_model.safetensors");
    for (const NamedTensor& tensor : tensors) {
        if (!std::ranges::equal(copy.floats(tensor.name, tensor.values.size()), std::as_bytes(tensor.values)))
            fail("the export was wrong when it was read back: its tensor {} differs", tensor.name);
    }
}

}  // namespace parrotlet
