#include "gpu/vulkan/vulkan_device.h"

#include "gpu/memory_plan.h"
#include "gpu/vulkan/executable.h"
#include "gpu/vulkan/hazards.h"

namespace parrotlet::gpu {
namespace {

using namespace vulkan;

/// Dispatches that need no barrier between them are one step, so that reusing memory never makes one wait.
std::vector<Operands> steps_of(std::vector<Dispatch>& dispatches) {
    std::vector<Operands> steps(1);
    Hazards hazards;
    for (Dispatch& dispatch : dispatches) {
        // A few at most, or their temporaries would all have to exist at once.
        if (hazards.needs_barrier(dispatch) || steps.back().size() > most_tensors) steps.emplace_back();
        std::ranges::copy(dispatch.operands(), std::back_inserter(steps.back()));
    }
    return steps;
}

class VulkanDevice final : public Device {
public:
    VulkanDevice(std::shared_ptr<Context> context, Kernels kernels)
        : context_(std::move(context)),
          target_{
              .kernels = std::move(kernels), .limits = context_->offer().limits, .kind = context_->offer().info.kind} {}

    [[nodiscard]] DeviceInfo info() const override {
        DeviceInfo info = context_->offer().info;
        info.f16 = info.holds_f16 = target_.kernels.variant() >= Variant::f16;
        info.cooperative_matrix = target_.kernels.variant() == Variant::cooperative_matrix;
        info.integer_dot = target_.kernels.integer_dot;
        info.withheld_bytes = context_->adapter().withheld_bytes();
        info.largest_buffer = target_.limits.buffer_bytes;
        info.largest_binding = target_.limits.binding_bytes;
        return info;
    }

    std::unique_ptr<Executable> compile(Program program) override {
        expect(program.precision() != DataType::f16 || target_.kernels.for_f16, "this device has no f16");
        std::vector<Dispatch> dispatches = dispatches_for(program, target_);
        place_temporaries(*this, program, steps_of(dispatches));
        return std::make_unique<VulkanExecutable>(context_, target_, std::move(dispatches), profiler());
    }

    void finish() override { context_->queue().finish(); }

private:
    std::shared_ptr<Buffer> allocate_buffer(size_t bytes) override {
        return std::make_shared<VulkanBuffer>(context_, bytes);
    }

    std::shared_ptr<Context> context_;
    Target target_;
};

Tuning tune_and_keep(const std::shared_ptr<Context>& context, Tuning so_far, Features up_to,
                     const VulkanOptions& options) {
    if (so_far.covers(up_to, context->offer())) return so_far;
    if (options.on_tuning) options.on_tuning(context->offer().info);
    const auto open = [&](const Kernels& kernels) {
        if (options.between_tests) options.between_tests();
        return std::make_unique<VulkanDevice>(context, kernels);
    };
    const auto keep = [&](const Tuning& tuning) {
        CacheFile(options.cache_folder, context->offer(), "tuning").write(tuning.as_text());
    };
    return tune(std::move(so_far), up_to, context->offer(), {.open = open, .keep = keep});
}

Tuning cached_tuning(const std::filesystem::path& folder, const Offer& offer) {
    return Tuning::from_text(CacheFile(folder, offer, "tuning").read());
}

}  // namespace

std::vector<Offer> list_vulkan_devices(const std::filesystem::path& cache_folder) {
    std::vector<Offer> offers;
    try {
        const Instance instance;
        for (const Adapter& adapter : adapters_of(instance)) offers.push_back(adapter.offer);
    } catch (const std::runtime_error&) {
        return {};  // No loader, or no driver.
    }
    for (Offer& offer : offers) cached_tuning(cache_folder, offer).drop_faulty(offer.info);
    return offers;
}

std::unique_ptr<Device> open_vulkan(size_t index, const VulkanOptions& options) {
    const auto context = std::make_shared<Context>(index, options);
    if (options.kernels) return std::make_unique<VulkanDevice>(context, *options.kernels);
    const Tuning tuning = tune_and_keep(context, cached_tuning(options.cache_folder, context->offer()),
                                        options.features.value_or(all_features), options);
    return std::make_unique<VulkanDevice>(context, tuning.kernels_for(context->offer().info.name, options.features));
}

Fault fault_behind(const std::exception& error) {
    if (dynamic_cast<const vk::DeviceLostError*>(&error) != nullptr) return Fault::lost;
    const bool is_full = dynamic_cast<const NoRoom*>(&error) != nullptr ||
                         dynamic_cast<const vk::OutOfDeviceMemoryError*>(&error) != nullptr;
    return is_full ? Fault::exhausted : Fault::none;
}

Tuning tune_vulkan(size_t index, const VulkanOptions& options) {
    return tune_and_keep(std::make_shared<Context>(index, options), {}, options.features.value_or(all_features),
                         options);
}

}  // namespace parrotlet::gpu
