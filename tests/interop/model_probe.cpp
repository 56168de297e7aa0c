// Shows the interop checks what the command line does not: a model's logits, gradients and weights after some steps.
//
//   model_probe CONFIG.json DEVICE PRECISION OUT.safetensors
#include <iostream>

#include "engine/formats/hf_config.h"
#include "engine/formats/safetensors.h"
#include "engine/jobs/devices.h"
#include "engine/train/trainer.h"
#include "tests/engine/small_models.h"

namespace parrotlet::test {
namespace {

constexpr size_t steps = 10;
constexpr size_t sequences = 4;
constexpr double learning_rate = 3e-3;
constexpr double weight_decay = 0.5;

class Report {
public:
    void add(const std::string& name, std::vector<size_t> shape, std::vector<float> values) {
        tensors_.push_back(
            {.name = name, .shape = std::move(shape), .values = values_.emplace_back(std::move(values))});
    }

    void add_parameters(const std::string& prefix, const Layout& layout, const gpu::Tensor& flat) {
        for (const Parameter& parameter : layout.parameters) {
            add(prefix + parameter.name,
                parameter.is_matrix() ? std::vector{parameter.rows, parameter.columns} : std::vector{parameter.columns},
                parameter.in(flat).read());
        }
    }

    void write(const std::filesystem::path& path) const { write_safetensors(path, tensors_); }

private:
    std::vector<std::vector<float>> values_;
    std::vector<NamedTensor> tensors_;
};

void probe(const ModelConfig& config, gpu::Device& device, gpu::DataType precision, const std::filesystem::path& out) {
    const Model model = random_model(device, config, precision);
    const size_t window = config.context + 1;
    const Tokens text = random_tokens(steps * sequences * window, config.vocabulary);
    Report report;
    report.add("settings", {2}, {learning_rate, weight_decay});
    report.add("tokens", {steps, sequences, window}, {text.begin(), text.end()});
    report.add_parameters("before.", model.layout(), model.master());
    report.add("logits", {config.context, config.vocabulary},
               all_logits(model, {text.begin(), text.begin() + static_cast<std::ptrdiff_t>(config.context)}));

    Trainer trainer(model, {.model = config, .batch = sequences, .micro_batch = 3, .weight_decay = weight_decay});
    std::vector<float> losses;
    for (size_t step = 0; step < steps; ++step) {
        Batch batch;
        for (size_t row = 0; row < sequences; ++row)
            batch.add(TokenSpan(text).subspan((step * sequences + row) * window, window), config.context);
        trainer.begin_step(batch, step);
        trainer.advance(gpu::Clock::time_point::max());
        if (step == 0) {
            report.add_parameters("gradient.", model.layout(), trainer.optimizer().gradients);
            report.add("loss_scale", {1}, {trainer.optimizer().state.read<gpu::StepState>().front().loss_scale});
        }
        losses.push_back(static_cast<float>(trainer.finish_step(learning_rate).loss));
    }
    report.add("losses", {steps}, losses);
    report.add_parameters("after.", model.layout(), model.master());
    report.write(out);
}

}  // namespace
}  // namespace parrotlet::test

int main(int count, char** arguments) {
    using namespace parrotlet;
    try {
        const std::vector<std::string> words(arguments + 1, arguments + count);
        Devices devices;
        test::probe(read_hf_config(words.at(0)), devices.for_training({.id = words.at(1)}),
                    words.at(2) == "f16" ? gpu::DataType::f16 : gpu::DataType::f32, words.at(3));
    } catch (const std::exception& error) {
        std::cerr << "error: " << error.what() << '\n';
        return 1;
    }
}
