#include "engine/formats/export.h"

#include <cmath>
#include <numeric>

#include "engine/error.h"
#include "engine/formats/export_texts.h"
#include "engine/formats/gguf_model.h"
#include "engine/formats/hf_folder.h"
#include "engine/formats/loader.h"
#include "engine/real.h"
#include "engine/text/stories.h"
#include "engine/train/scorer.h"
#include "gpu/cpu/cpu_device.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;

double mean_of(const std::vector<float>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / real(values.size());
}

class Export {
public:
    Export(const ExportSource& source, ExportOptions options, SharedProgress& progress, std::stop_token stop)
        : source_(source),
          config_(source.model.config()),
          options_(std::move(options)),
          progress_(progress),
          stop_(std::move(stop)),
          is_gguf_(options_.format == ExportFormat::gguf),
          type_(options_.type.value_or(is_gguf_ ? ElementType::f16 : ElementType::f32)),
          parts_(parts_of(config_, is_gguf_ ? Naming::gguf : Naming::hugging_face)) {}

    ExportReport run() {
        check_request();
        check_obstacle();
        // On the destination's own disk, so that moving it there is one step.
        const bool into_a_folder = fs::is_directory(options_.destination);
        const system::TemporaryFolder draft(into_a_folder ? options_.destination : options_.destination.parent_path());
        const fs::path written = draft.path() / options_.destination.filename();
        write(written);
        ExportReport report =
            is_adapter() ? ExportReport{.path = options_.destination, .commands = commands_to_run(source_, options_)}
                         : compare_with(open_model_file(written));
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator(draft.path()))
            report.bytes += entry.is_regular_file() ? entry.file_size() : 0;
        throw_if_cancelled(stop_);
        if (!into_a_folder) check_obstacle();  // It may have taken minutes.
        publish(written);
        return report;
    }

private:
    [[nodiscard]] bool is_adapter() const { return options_.format == ExportFormat::peft; }

    void check_request() const {
        const fs::path& destination = options_.destination;
        if (is_adapter() && !(source_.model.changes() && source_.model.changes()->has_adapters()))
            fail("{} has no adapter, since it was not fine-tuned with LoRA; export the whole model", source_.name);
        // transformers would add the adapter to the model there, which may have it already.
        if (is_adapter() && !hf_weights_in(destination).empty())
            fail("{} holds a whole model; choose another folder for the adapter", destination.string());
        if (is_adapter() && type_ != ElementType::f32) fail("an adapter is written in f32");
        if (config_.is_genai())
            fail(
                "a GenAI model cannot be exported: neither transformers nor llama.cpp has its architecture or its kind "
                "of tokenizer");
        if (!is_gguf_ && type_ != ElementType::f32 && type_ != ElementType::f16)
            fail("a Hugging Face folder holds f32 or f16; for {}, export to GGUF", format_of(type_).name);
        if (!fs::is_directory(destination.parent_path()))
            fail("there is no folder {}", destination.parent_path().string());
        if (fs::exists(destination) && fs::is_directory(destination) == is_gguf_)
            fail("{} is a {}; choose another name", destination.string(), is_gguf_ ? "folder" : "file");
        if (is_gguf_ && destination == options_.modelfile())
            fail("{} is the name that its Modelfile needs; end it in .gguf", destination.string());
        if (std::error_code absent; fs::equivalent(destination, source_.path, absent))
            fail("{} is the model that is being exported; choose another name", destination.string());
    }

    void check_obstacle() const {
        if (const fs::path obstacle = options_.obstacle(); !obstacle.empty() && !options_.replaces)
            fail("{} is there already; choose another name, or replace it (--force)", obstacle.string());
    }

    /// The export passes over the weights once to write them, and once to check them.
    void advance(const char* activity, const Part& part) {
        throw_if_cancelled(stop_);
        done_ += part.rows * part.columns;
        progress_.set({.activity = activity, .done = done_, .total = 2 * parameters_});
    }

    void write(const fs::path& path) {
        if (!is_gguf_) {
            fs::create_directory(path);
            system::write_durably(path / "README.md", {system::bytes_of(model_card(source_, options_.format))});
        }
        if (const std::optional<Changes>& changes = source_.model.changes(); changes && is_adapter()) {
            changes->write_peft(path, source_.base_name);
            return;
        }
        std::vector<TensorToWrite> tensors;
        for (const Part& part : parts_) {
            tensors.push_back({.name = part.name,
                               .type = type_for(part, config_, options_.format, type_),
                               .shape = part.shape(),
                               .values = [this, &part] {
                                   advance("Writing", part);
                                   return part.to_stored(source_.model.values_of(part));
                               }});
        }
        if (is_gguf_) {
            write_gguf_model(path, source_.name, source_.model, type_, tensors);
            system::write_durably(path.parent_path() / options_.modelfile().filename(),
                                  {system::bytes_of(modelfile(source_.model, path))});
        } else {
            write_hf_folder(path, source_.model, tensors);
        }
    }

    /// Predictions alone could not tell a misplaced tensor from the cost of quantising.
    void check_weights(const ModelFile& copy) {
        for (const Part& part : parts_) {
            advance("Checking", part);
            const std::vector<float> original = source_.model.values_of(part);
            const std::vector<float> read_back = copy.values_of(part);
            float largest = 0;
            for (const float value : original) largest = std::max(largest, std::abs(value));
            const float step = type_ == ElementType::q4_0 ? 0.13F : type_ == ElementType::q8_0 ? 0.005F : 0.001F;
            const float allowed = type_ == ElementType::f32 ? 0 : step * largest + 1e-5F;
            if (!std::ranges::equal(original, read_back, [&](float a, float b) { return std::abs(a - b) <= allowed; }))
                fail("the export was wrong when it was read back: its tensor {} differs", part.name);
        }
    }

    [[nodiscard]] std::vector<float> losses_of(const ModelFile& file, TokenSpan text) const {
        const auto cpu = gpu::open_cpu(0);
        Loader loader(file, *cpu, gpu::DataType::f32, Holding::exact);
        while (!loader.advance(gpu::Clock::now() + std::chrono::milliseconds(50))) throw_if_cancelled(stop_);
        const Model model = loader.model();
        Scorer scorer(model, text);
        while (!scorer.advance(gpu::Clock::now() + std::chrono::milliseconds(50))) throw_if_cancelled(stop_);
        return scorer.losses();
    }

    ExportReport compare_with(const ModelFile& copy) {
        const std::string sample = write_stories(3).front() + " Café, 12345; 日本語 🦜\n\n\t  end";
        if (copy.tokenizer().encode_prompt(sample) != source_.model.tokenizer().encode_prompt(sample))
            fail("the export was wrong when it was read back: its tokenizer differs");
        check_weights(copy);

        progress_.set({.activity = "Comparing predictions"});  // One pass of each model, with no steps to count.
        constexpr size_t affordable_flops = 150'000'000'000;
        const size_t tokens = std::clamp<size_t>(affordable_flops / (2 * parameters_), 256, 16384);
        const TokenSpan text = TokenSpan(source_.test_text).first(std::min(tokens + 1, source_.test_text.size()));
        const std::vector<float> before = losses_of(source_.model, text);
        const std::vector<float> after = losses_of(copy, text);
        const float allowed = type_ == ElementType::f32 ? 1e-3F : type_ == ElementType::f16 ? 0.5F : INFINITY;
        if (!std::ranges::equal(before, after, [&](float a, float b) { return std::abs(a - b) < allowed; }))
            fail("the export was wrong when it was read back: its predictions differ{}",
                 type_ == ElementType::f32 ? "" : ". Try the type f32");

        ExportReport report{.path = options_.destination,
                            .type = type_,
                            .tokens = before.size(),
                            .text_name = source_.test_text_name,
                            .loss_before = mean_of(before),
                            .loss_after = mean_of(after),
                            .commands = commands_to_run(source_, options_)};
        const auto stays_f16 = [&](const Part& part) {
            return type_ != ElementType::f16 && type_for(part, config_, options_.format, type_) == ElementType::f16;
        };
        if (const auto count = std::ranges::count_if(parts_, stays_f16))
            report.notes.push_back(
                fmt::format("{} of its matrices stay in f16, since their rows are not multiples of 32.", count));
        if (is_gguf_ && source_.model.tokenizer().vocabulary().normalises)
            report.notes.emplace_back("Its tokenizer normalises text to NFC, which llama.cpp does not.");
        return report;
    }

    /// In a folder that is there already, only the files of a model are replaced.
    void publish(const fs::path& written) const {
        const fs::path& destination = options_.destination;
        if (is_gguf_) fs::rename(written.parent_path() / options_.modelfile().filename(), options_.modelfile());
        if (is_gguf_ || !fs::exists(destination)) {
            fs::rename(written, destination);
            return;
        }
        std::vector<std::string> outdated{std::string(hf_index), "chat_template.jinja", "special_tokens_map.json",
                                          "added_tokens.json",   "adapter_config.json", "adapter_model.safetensors"};
        if (fs::exists(destination / hf_index))
            std::ranges::copy(shards_in(destination / hf_index), std::back_inserter(outdated));
        for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(written), {}))
            fs::rename(file, destination / file.filename());
        for (const std::string& name : outdated) {
            if (name != hf_weights && !is_adapter()) fs::remove(destination / name);
        }
    }

    const ExportSource& source_;
    const ModelConfig& config_;
    ExportOptions options_;
    SharedProgress& progress_;
    std::stop_token stop_;
    bool is_gguf_;
    ElementType type_;
    std::vector<Part> parts_;
    size_t parameters_ = Layout(config_).count;
    size_t done_ = 0;
};

}  // namespace

fs::path ExportOptions::obstacle() const {
    std::error_code unreadable;  // Writing there says why.
    if (fs::exists(destination, unreadable) &&
        !(fs::is_directory(destination) && fs::is_empty(destination, unreadable)))
        return destination;
    return format == ExportFormat::gguf && fs::exists(modelfile(), unreadable) ? modelfile() : fs::path();
}

ElementType type_for(const Part& part, const ModelConfig& config, ExportFormat format, ElementType wanted) {
    if (format == ExportFormat::hugging_face) return wanted;
    const std::string& name = part.parameter.name;
    if (!part.parameter.is_matrix() || part.parameter.role == Parameter::Role::router || name == "positions.weight")
        return ElementType::f32;
    if (part.columns % format_of(wanted).block != 0) return ElementType::f16;
    const bool makes_logits = name == (config.tied ? "embedding.weight" : "head.weight");
    return wanted == ElementType::q4_0 && makes_logits ? ElementType::q8_0 : wanted;
}

ExportReport export_model(const ExportSource& source, const ExportOptions& options, SharedProgress& progress,
                          const std::stop_token& stop) {
    ExportOptions absolute = options;
    absolute.destination = fs::absolute(options.destination).lexically_normal();
    if (!absolute.destination.has_filename()) absolute.destination = absolute.destination.parent_path();
    return Export(source, absolute, progress, stop).run();
}

}  // namespace parrotlet
