// What a training step becomes on GPUs that no test machine has. Nothing is run, so the models can be large.
#include <gmock/gmock.h>

#include "engine/train/planner.h"
#include "engine/train/trainer.h"
#include "gpu/memory_meter.h"
#include "gpu/vulkan/hazards.h"
#include "gpu/vulkan/submissions.h"
#include "tests/engine/small_models.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

using namespace gpu::vulkan;

const ModelConfig shape_135m{.architecture = Architecture::llama,
                             .vocabulary = 49152,
                             .layers = 30,
                             .width = 576,
                             .inner_width = 1536,
                             .heads = 9,
                             .kv_heads = 3,
                             .head_size = 64,
                             .context = 1024};

gpu::DeviceInfo card(size_t bytes) {
    return {.name = "the card",
            .kind = gpu::DeviceKind::discrete_gpu,
            .f16 = true,
            .memory_bytes = bytes,
            .largest_binding = Limits().binding_bytes};
}

/// Keeps the dispatches of each program.
class Recorder final : public gpu::Device {
public:
    gpu::vulkan::Target target{.kernels = {.for_f16 = Products()}};
    std::vector<std::vector<Dispatch>> programs;

    [[nodiscard]] gpu::DeviceInfo info() const override { return meter_.info(); }
    std::unique_ptr<gpu::Executable> compile(gpu::Program program) override {
        programs.push_back(dispatches_for(program, target));
        return nullptr;
    }

    /// Muon's program if there is one, then that of the rest of the optimiser, then the forward and backward pass.
    void record_step(RunSettings settings) {
        settings.micro_batch = settings.batch;
        const Model model(*this, settings.model, gpu::DataType::f16);
        const Trainer trainer(model, settings);
    }

private:
    std::shared_ptr<gpu::Buffer> allocate_buffer(size_t bytes) override { return meter_.allocate(1, bytes / 4).buffer; }

    gpu::MemoryMeter meter_{card(size_t{24} << 30U)};
};

std::vector<size_t> dispatches_in(Architecture architecture, size_t layers, OptimizerKind optimizer) {
    Recorder device;
    device.target.limits.binding_bytes = size_t{1} << 31U;
    device.record_step({.model = {.architecture = architecture,
                                  .vocabulary = 4096,
                                  .layers = layers,
                                  .width = 256,
                                  .inner_width = 704,
                                  .heads = 4,
                                  .kv_heads = 4,
                                  .head_size = 64,
                                  .context = 256,
                                  .experts = architecture == Architecture::gpt_oss ? 8U : 0U,
                                  .active_experts = 2},
                        .batch = 64,
                        .optimizer = optimizer,
                        .dropout = 0.1});
    std::vector<size_t> counts;
    for (const auto& program : device.programs) counts.push_back(program.size());
    return counts;
}

TEST(Dispatches, AtMostThirtyADenseLayerEvenWithDropout) {
    for (const Architecture architecture : all_architectures) {
        const size_t more = dispatches_in(architecture, 18, OptimizerKind::adamw).back() -
                            dispatches_in(architecture, 6, OptimizerKind::adamw).back();
        EXPECT_LE(more, (architecture == Architecture::gpt_oss ? 48 : 30) * 12) << name_of(architecture);
    }
}

TEST(Dispatches, TheOptimiserNeedsNoMoreForMoreLayers) {
    EXPECT_EQ(dispatches_in(Architecture::qwen3, 24, OptimizerKind::adamw).front(), 4);
    const size_t for_muon = dispatches_in(Architecture::qwen3, 24, OptimizerKind::muon).front();
    EXPECT_LE(for_muon, 60);
    EXPECT_LE(for_muon, dispatches_in(Architecture::qwen3, 3, OptimizerKind::muon).front());
}

TEST(Dispatches, The135mShapeKeepsToTheSmallestBindingAndToShortSubmissions) {
    Recorder device;
    device.record_step({.model = shape_135m, .batch = 4, .optimizer = OptimizerKind::muon});
    for (std::vector<Dispatch>& program : device.programs) {
        // The default speeds are those of a slow integrated GPU, for which one matmul of the head is too long.
        for (const Submission& submission : plan_submissions(program, device.target, 0.06))
            EXPECT_LT(submission.seconds, 0.1);
        for (Dispatch& dispatch : program) {
            ASSERT_LE(dispatch.groups, Limits().groups);
            for (const gpu::Tensor* operand : dispatch.operands())
                ASSERT_TRUE(!*operand ||
                            BoundRange(*operand).end - BoundRange(*operand).begin <= Limits().binding_bytes)
                    << dispatch.label;
        }
    }
}

TEST(Fit, RecomputesOnlyWhenNoMicroBatchFits) {
    const auto fitted = [](gpu::DeviceInfo device, size_t withheld) {
        RunSettings settings{
            .model = shape_135m, .batch = 16, .optimizer = OptimizerKind::muon, .precision = Precision::f16};
        device.withheld_bytes = withheld;
        EXPECT_LT(fit_to_device(settings, device), device.memory_bytes - withheld);
        return settings;
    };
    const RunSettings roomy = fitted(card(24'000'000'000), 0);
    EXPECT_FALSE(roomy.recomputes);
    EXPECT_LT(fitted(card(24'000'000'000), 19'000'000'000).micro_batch, roomy.micro_batch);
    EXPECT_TRUE(fitted(card(4'000'000'000), 300'000'000).recomputes);
    EXPECT_THAT([&] { fitted(card(2'000'000'000), 0); }, fails_with("too large for the card"));
}

TEST(Fit, MemoryIsLinearInTheContext) {
    const auto bytes_for = [](size_t context) {
        RunSettings settings{
            .model = small_config(Architecture::qwen3, context), .batch = 1, .precision = Precision::f16};
        return fit_to_device(settings, card(24'000'000'000));
    };
    EXPECT_LT(bytes_for(65536), 16 * bytes_for(4096));
}

}  // namespace
}  // namespace parrotlet::test
