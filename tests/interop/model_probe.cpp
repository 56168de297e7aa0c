// Shows the interop checks what the command line does not: a model's logits, gradients and weights after some steps.
//
//   model_probe CONFIG.json DEVICE PRECISION OPTIMIZER OUT.safetensors
#include <fmt/core.h>

#include <iostream>

#include "engine/formats/hf_config.h"
#include "engine/formats/safetensors.h"
#include "engine/jobs/devices.h"
#include "engine/store/settings_json.h"
#include "engine/train/trainer.h"
#include "tests/engine/small_models.h"

namespace parrotlet::test {
namespace {

constexpr size_t steps = 10;
constexpr size_t sequences = 4;
constexpr double learning_rate = 3e-3;
constexpr double weight_decay = 0.5;
constexpr double label_smoothing = 0.1;
constexpr double balance = 0.2;

class Report {
public:
    void add(const std::string& name, std::vector<size_t> shape, std::vector<float> values) {
        tensors_.push_back(
            {.name = name, .shape = std::move(shape), .values = values_.emplace_back(std::move(values))});
    }

    void add_parameters(const std::string& prefix, const Layout& layout, const gpu::Tensor& flat) {
        for (const Parameter& parameter : layout.parameters) {
            add(prefix + parameter.name, parameter.shape(), parameter.in(flat).read());
        }
    }

    void write(const std::filesystem::path& path) const { write_safetensors(path, tensors_); }

private:
    std::vector<std::vector<float>> values_;
    std::vector<NamedTensor> tensors_;
};

/// Puts some gates and up projections past each limit.
void reach_the_clamps(Model& model) {
    std::vector<float> flat = model.master().read();
    for (const Parameter& parameter : model.layout().parameters) {
        for (size_t at = 0; parameter.name.ends_with("mlp_in.bias") && at < parameter.size(); at += 11)
            flat[parameter.offset + at] = at % 2 == 0 ? 13 : -13;
    }
    model.set_weights(flat);
}

void probe(const ModelConfig& config, gpu::Device& device, gpu::DataType precision, OptimizerKind optimizer,
           const std::filesystem::path& out) {
    Model model = random_model(device, config, precision);
    if (config.has_experts()) reach_the_clamps(model);
    const size_t window = config.context + 1;
    const Tokens text = random_tokens(steps * sequences * window, config.vocabulary);
    Report report;
    report.add("settings", {4}, {learning_rate, weight_decay, label_smoothing, balance});
    report.add("tokens", {steps, sequences, window}, {text.begin(), text.end()});
    report.add_parameters("before.", model.layout(), model.master());
    report.add("logits", {config.context, config.vocabulary},
               all_logits(model, {text.begin(), text.begin() + static_cast<std::ptrdiff_t>(config.context)}));

    Trainer trainer(model, {.model = config,
                            .batch = sequences,
                            .micro_batch = 3,
                            .streams = 2,
                            .optimizer = optimizer,
                            .weight_decay = weight_decay,
                            .label_smoothing = label_smoothing,
                            .balance = balance});
    std::vector<float> losses;
    for (size_t step = 0; step < steps; ++step) {
        Batch batch;
        for (size_t row = 0; row < sequences; ++row)
            batch.add(TokenSpan(text).subspan((step * sequences + row) * window, window), config.context);
        trainer.begin_step(batch, step);
        trainer.advance(gpu::Clock::time_point::max());
        if (step == 0) {
            for (const size_t stream : {0, 1})
                report.add_parameters(fmt::format("gradient{}.", stream), model.layout(),
                                      trainer.optimizer().gradients.slice_rows(stream, 1));
            report.add("loss_scale", {1}, {trainer.optimizer().state.read<gpu::StepState>().front().loss_scale});
        }
        losses.push_back(static_cast<float>(trainer.finish_step(learning_rate).get().loss));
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
        DeviceChoice choice{.id = words.at(1)};
        if (choice.id == "cooperative") choice = {.id = "vulkan", .kernels = {{"cooperative_matrix"}}};
        test::probe(read_hf_config(words.at(0)), devices.choose(choice), data_type_of(nlohmann::json(words.at(2))),
                    nlohmann::json(words.at(3)), words.at(4));
    } catch (const std::exception& error) {
        std::cerr << "error: " << error.what() << '\n';
        return 1;
    }
}
