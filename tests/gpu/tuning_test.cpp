#include <gmock/gmock.h>

#include "gpu/self_test.h"
#include "tests/support/devices.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

using namespace gpu;
using namespace gpu::vulkan;
using testing::HasSubstr;

/// A driver with a fault: it changes each program before it compiles it.
class Faulty final : public Device {
public:
    Faulty(Device& real, std::function<void(Op&)> spoil) : real_(real), spoil_(std::move(spoil)) {}

    [[nodiscard]] DeviceInfo info() const override { return real_.info(); }
    void finish() override { real_.finish(); }
    std::unique_ptr<Executable> compile(Program program) override {
        std::ranges::for_each(program.ops(), spoil_);
        return real_.compile(std::move(program));
    }

private:
    std::shared_ptr<Buffer> allocate_buffer(size_t bytes) override {
        return real_.allocate(1, divide_up(bytes, 4)).buffer;
    }

    Device& real_;
    std::function<void(Op&)> spoil_;
};

/// Tunes a made-up GPU whose cooperative matrices have a fault. One real device stands in for all its variants.
Tuning tune_with(const std::function<void(Op&)>& spoil, Tuning* kept = nullptr,
                 Variant up_to = Variant::cooperative_matrix) {
    const Offer offer{.info = {.f16 = true}, .fragments = {{32, 16, 16, 16}}};
    const auto open = [&](const Kernels& kernels) {
        return std::make_unique<Faulty>(device_for(Target::vulkan_f16), [&spoil, variant = kernels.variant()](Op& op) {
            if (variant == Variant::cooperative_matrix) spoil(op);
        });
    };
    Tuning unkept;
    Tuning& cache = kept != nullptr ? *kept : unkept;
    return tune(cache, {.variant = up_to}, offer,
                {.open = open, .keep = [&](const Tuning& tuning) { cache = tuning; }});
}

TEST(Tuning, ADriverThatFailsOutrightDoesSoOnce) {
    const auto lose_the_device = [](Op& /*op*/) { throw std::system_error(std::make_error_code(std::errc::io_error)); };
    Tuning kept;
    EXPECT_EQ(tune_with(lose_the_device, &kept, Variant::f16).trials.size(), 2);
    EXPECT_THROW(tune_with([](Op& /*op*/) { throw std::runtime_error("cancelled"); }, &kept), std::runtime_error);
    EXPECT_EQ(kept.trials.size(), 2) << "cancelling is no fault";
    EXPECT_THROW(tune_with(lose_the_device, &kept), std::system_error);
    EXPECT_EQ(tune_with(lose_the_device, &kept).kernels_for("").variant(), Variant::f16);
}

TEST(Tuning, DropsAVariantThatComputesWronglyAndSaysSo) {
    const Tuning tuning = Tuning::from_text(tune_with([](Op& op) {
                                                if (auto* gradient = std::get_if<AttentionGradient>(&op))
                                                    gradient->window = 0;
                                            }).as_text());
    EXPECT_EQ(tuning.kernels_for("the GPU").variant(), Variant::f16);
    EXPECT_THAT([&] { return tuning.kernels_for("the GPU", Features{Variant::cooperative_matrix}); },
                fails_with("the GPU", "attention gradient"));
    DeviceInfo info{.f16 = true, .cooperative_matrix = true};
    tuning.drop_faulty(info);
    EXPECT_THAT(info.features(), testing::ElementsAre("f16"));
    EXPECT_THAT(info.notes,
                testing::ElementsAre(HasSubstr("cooperative_matrix kernels are dropped: attention gradient")));
}

TEST(Tuning, DropsAVariantThatTheDriverCannotCompile) {
    const Tuning tuning = tune_with([](Op& /*op*/) { throw UnsupportedKernel("no such instruction"); });
    EXPECT_EQ(tuning.kernels_for("the GPU").variant(), Variant::f16);
    EXPECT_EQ(tuning.trials.back().fault, "no such instruction");
}

TEST(Tuning, DropsIntegerKernelsThatComputeWrongly) {
    const auto open = [](const Kernels& kernels) {
        return std::make_unique<Faulty>(device_for(Target::vulkan_f16), [spoils = kernels.integer_dot](Op& op) {
            if (spoils) std::get<Matmul>(op).activation = Activation::gelu;
        });
    };
    Offer offer{.info = {.integer_dot = true}};
    const Tuning tuning = Tuning::from_text(tune({}, all_features, offer, {.open = open}).as_text());
    EXPECT_FALSE(tuning.kernels_for("the GPU").integer_dot);
    EXPECT_THAT([&] { return tuning.kernels_for("the GPU", Features{.integer_dot = true}); },
                fails_with("integer_dot", "fail their test"));
    tuning.drop_faulty(offer.info);
    EXPECT_THAT(offer.info.features(), testing::IsEmpty());
}

TEST(Tuning, PrefersIntegerKernelsOnlyWhereTheyAreFaster) {
    for (const double speed : {1.0, 9.0}) {
        const Tuning tuning{.trials = {{.quantised_flops_per_second = 3}},
                            .integer_dot = {.checks = 1, .quantised_flops_per_second = speed}};
        EXPECT_EQ(tuning.kernels_for("").integer_dot, speed > 3);
        EXPECT_TRUE(tuning.kernels_for("", Features{.integer_dot = true}).integer_dot);
        EXPECT_FALSE(tuning.kernels_for("", Features()).integer_dot);
    }
}

TEST(Tuning, TheSelfTestFailsOnNan) {
    Faulty device(device_for(Target::cpu), [](Op& op) { std::get<Matmul>(op).scale = NAN; });
    EXPECT_THAT(test_matmul(device, DataType::f32).fault, HasSubstr("nan"));
}

TEST(Tuning, PrefersCooperativeMatricesOnlyWhereTheyAreFaster) {
    const auto trial = [](Variant variant, double speed) {
        return Trial{.variant = variant,
                     .products = {.cooperative = variant == Variant::cooperative_matrix,
                                  .tiles = {{.flops_per_second = speed}}}};
    };
    for (const double speed : {1.0, 9.0}) {
        const Tuning tuning{
            .trials = {trial(Variant::f32, 4), trial(Variant::f16, 3), trial(Variant::cooperative_matrix, speed)}};
        EXPECT_EQ(tuning.kernels_for("").variant(), speed > 3 ? Variant::cooperative_matrix : Variant::f16);
        EXPECT_EQ(tuning.kernels_for("", Features{Variant::cooperative_matrix}).variant(), Variant::cooperative_matrix);
        EXPECT_EQ(tuning.kernels_for("", Features{Variant::f32}).variant(), Variant::f32);
    }
}

TEST(Tuning, HappensOnceUnlessTheCacheIsDamaged) {
    Scratch scratch;
    int tunings = 0;
    VulkanOptions options = validated();
    options.cache_folder = scratch / "cache";
    options.on_tuning = [&](const DeviceInfo& /*device*/) { ++tunings; };
    EXPECT_TRUE(open_vulkan(0, options)->info().f16);
    EXPECT_TRUE(open_vulkan(0, options)->info().f16);
    EXPECT_EQ(tunings, 1);
    EXPECT_THAT(list_vulkan_devices(options.cache_folder).front().info.notes,
                testing::Not(testing::Contains(HasSubstr("dropped"))));

    for (const std::filesystem::path& file : std::filesystem::directory_iterator(options.cache_folder)) {
        std::string contents = contents_of(file);
        contents[contents.size() / 2] ^= 1;
        scratch.write(file, contents);
    }
    options.on_tuning = [](const DeviceInfo& /*device*/) { throw std::runtime_error("it would be tuned again"); };
    EXPECT_THAT([&] { open_vulkan(0, options); }, fails_with("again"));
}

TEST(TuningWithCooperativeMatrices, EveryTileAndEveryOpPassTheSelfTest) {
    const std::string obstacle = obstacle_to(Target::vulkan_cooperative);
    if (!obstacle.empty()) GTEST_SKIP() << "this machine has no " << obstacle;
    const Offer offer = list_vulkan_devices().front();
    for (Products products : {Products(), Products{.cooperative = true, .fragment = offer.fragments.front()}}) {
        for (const Tile& tile : products.candidates(DataType::f16, offer.limits)) {
            VulkanOptions options = validated();
            products.tiles = {tile};
            options.kernels = Kernels{.for_f16 = products};
            EXPECT_EQ(test_matmul(*open_vulkan(0, options), DataType::f16).fault, "")
                << tile.rows << "×" << tile.columns;
        }
    }
    const SelfTest all = test_every_op(device_for(Target::vulkan_cooperative), DataType::f16);
    EXPECT_EQ(all.fault, "");
    EXPECT_GT(all.checks, std::variant_size_v<Op>);
}

}  // namespace
}  // namespace parrotlet::test
