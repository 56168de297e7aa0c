// A model as it lies on disk, in any format. Its weights are mapped, and converted only as they are asked for.
#pragma once

#include <any>
#include <map>

#include "engine/formats/adapter.h"
#include "engine/text/tokenizer.h"
#include "gpu/cpu/thread_pool.h"

namespace parrotlet {

class ModelFile {
public:
    struct Contents {
        ModelConfig config;
        Vocabulary vocabulary;
        Naming naming = Naming::parrotlet;
        std::map<std::string, StoredTensor> tensors;
        std::string generation_config = "{}";   ///< transformers' defaults for sampling, kept for an export.
        std::vector<system::MappedFile> files;  ///< What the tensors point into,
        std::any memory;                        ///< or that, if they were unpacked.
    };

    /// Throws, naming the tensor, unless there are exactly those that the configuration needs, each in its shape.
    explicit ModelFile(Contents contents);

    /// Makes it the model that fine-tuning left, with the changes merged into its weights as they are read.
    void fine_tune(Changes changes, Tokenizer tokenizer, size_t context);
    [[nodiscard]] const std::optional<Changes>& changes() const { return changes_; }

    [[nodiscard]] const ModelConfig& config() const { return contents_.config; }
    /// It has a token for each row of the model.
    [[nodiscard]] const Tokenizer& tokenizer() const { return tokenizer_; }
    /// For the last use of this file, since a copy can be a tenth of a small model.
    [[nodiscard]] Tokenizer take_tokenizer() { return std::move(tokenizer_); }
    [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
    [[nodiscard]] const std::string& generation_config() const { return contents_.generation_config; }
    [[nodiscard]] ElementType type_of(const Part& part) const;
    /// The type in which most of the weights are stored.
    [[nodiscard]] ElementType main_type() const;

    /// Gives `take(offset, values)` a part, in our layout and in stretches that stay in the cache.
    void read(const Part& part, const std::function<void(size_t, std::span<const float>)>& take) const;
    /// Some rows of a part that is quantised, as they are. They go to the rows of `matrix` from `to`.
    void read_quantised(const Part& part, size_t first, size_t count, const gpu::QuantisedMatrix& matrix, size_t to,
                        gpu::cpu::ThreadPool& threads) const;
    /// The values that `wanted`, a part in any naming, has in our layout.
    [[nodiscard]] std::vector<float> values_of(const Part& wanted) const;

private:
    void read_stored(const Part& part, const std::function<void(size_t, std::span<const float>)>& take) const;

    /// Keeps the file from taking as much memory again as the weights that are made from it.
    void release(system::Bytes bytes) const;

    Contents contents_;
    Tokenizer tokenizer_;
    std::vector<Part> parts_;
    std::optional<Changes> changes_;
};

/// By its name and what it holds, without checking it: a .gguf file, a GenAI zip, or a Hugging Face folder or its
/// weights.
bool looks_like_a_model(const std::filesystem::path& path);

/// The folder, for a file of a Hugging Face model, and otherwise the path itself; absolute either way.
std::filesystem::path root_of_model(const std::filesystem::path& path);

/// Throws, naming the file and the cause, if it is damaged or needs something that we do not implement.
ModelFile open_model_file(const std::filesystem::path& path);

}  // namespace parrotlet
