#include "engine/jobs/devices.h"

#include <algorithm>

#include "engine/error.h"
#include "engine/real.h"
#include "engine/train/planner.h"
#include "engine/train/trainer.h"
#include "gpu/cpu/cpu_device.h"
#include "gpu/layers.h"
#include "gpu/timing.h"
#include "system/machine.h"

namespace parrotlet {
namespace {

using gpu::vulkan::Offer;
using gpu::vulkan::Variant;

std::filesystem::path kernel_cache() {
    const std::filesystem::path folder = system::cache_folder();
    return folder.empty() ? folder : folder / "parrotlet/kernels";
}

double measure_speed(gpu::Device& device, const Workload& workload) {
    const gpu::DataType precision = data_type_of(precision_on(device.info(), Precision::automatic));
    const gpu::DataType type = stored_as(precision);
    const size_t width = std::min<size_t>(workload.width, 1024);
    const size_t tokens = std::min(workload.tokens, (size_t{2048} * 192 * 192) / (width * width) * 4);
    // A chain, so that a GPU pays for its barriers and not for submitting, and one token outruns a processor's cache.
    const size_t layers = device.info().is_real_gpu() || tokens == 1 ? 32 : 1;
    gpu::Program p(precision);
    gpu::Tensor x = device.allocate(tokens, width, type);
    for (size_t layer = 0; layer < layers; ++layer) x = linear(p, x, {.weight = device.allocate(width, width, type)});
    return real(2 * tokens * width * width * layers) / gpu::fastest_run(device, *device.compile(std::move(p)), 0.025);
}

/// `cooperative_matrix` works on f16, so it brings that with it.
gpu::vulkan::Features features_named(const std::vector<std::string>& names, const std::string& device) {
    gpu::vulkan::Features features;
    for (const std::string& name : names) {
        if (name == "integer_dot") {
            features.integer_dot = true;
        } else if (name == "f16" || name == "cooperative_matrix") {
            features.variant = std::max(features.variant, name == "f16" ? Variant::f16 : Variant::cooperative_matrix);
        } else {
            fail("there are no {} kernels for {}", name, device);
        }
    }
    return features;
}

}  // namespace

std::vector<gpu::DeviceInfo> Devices::list() {
    std::vector<gpu::DeviceInfo> all{gpu::describe_cpu()};
    for (const Offer& offer : offers()) all.push_back(offer.info);
    return all;
}

gpu::Device& Devices::choose(const DeviceChoice& choice, const Workload& workload) {
    if (choice.id != "auto") return open(choice, choice.id);
    gpu::Device& cpu = open(choice, "cpu");
    // Any processor is done with this much before a GPU's driver has loaded.
    constexpr double small_job = 1e10;
    if (workload.flops < small_job || offers().empty() || !offer_for("vulkan").info.is_real_gpu()) return cpu;
    try {
        gpu::Device& graphics = open(choice, "vulkan");
        if (workload.bytes > graphics.info().memory_bytes - graphics.info().withheld_bytes) return cpu;
        return flops_per_second(graphics, workload) > flops_per_second(cpu, workload) ? graphics : cpu;
    } catch (const std::runtime_error&) {
        if (choice.kernels || stop.stop_requested()) throw;
        return cpu;  // Choosing the GPU by name gives the reason.
    }
}

double Devices::flops_per_second(gpu::Device& device, Workload workload) {
    workload = {.tokens = workload.tokens, .width = workload.width};
    const std::pair key(&device, workload);
    if (!speeds_.contains(key)) speeds_[key] = measure_speed(device, workload);
    return speeds_[key];
}

const Offer& Devices::offer_for(const std::string& id) {
    return offers()[index_of(id)];
}

gpu::vulkan::Tuning Devices::tune(const DeviceChoice& choice) {
    gpu::vulkan::Tuning tuning = gpu::tune_vulkan(index_of(choice.id), options_for(choice));
    offers_.reset();
    return tuning;
}

void Devices::abandon_gpus() {
    for (auto& [choice, device] : open_) {
        if (device && choice.id != "cpu") abandoned_.push_back(std::move(device));
    }
    offers_.reset();
}

const std::vector<Offer>& Devices::offers() {
    if (!offers_) offers_ = gpu::list_vulkan_devices(kernel_cache());
    return *offers_;
}

gpu::VulkanOptions Devices::options_for(const DeviceChoice& choice) {
    tuning_since_.reset();
    const auto announce = [this](const gpu::DeviceInfo& info) {
        tuning_since_ = gpu::Clock::now();
        if (on_tuning) on_tuning(info);
    };
    gpu::VulkanOptions options{
        .cache_folder = kernel_cache(), .on_tuning = announce, .between_tests = [this] { throw_if_cancelled(stop); }};
    if (choice.kernels) options.features = features_named(*choice.kernels, offer_for(choice.id).info.name);
    return options;
}

size_t Devices::index_of(const std::string& id) {
    const std::vector<Offer>& all = offers();
    if (all.empty())
        fail("no Vulkan device was found. Install your GPU's Vulkan driver, or choose the CPU (--device cpu)");
    // Discrete comes before integrated, and that before software.
    const auto found = id == "auto" || id == "vulkan"
                           ? std::ranges::min_element(all, {}, [](const Offer& offer) { return offer.info.kind; })
                           : std::ranges::find(all, id, [](const Offer& offer) { return offer.info.id; });
    if (found == all.end()) fail("there is no device \"{}\"; the last one is {}", id, all.back().info.id);
    return static_cast<size_t>(found - all.begin());
}

gpu::Device& Devices::open(DeviceChoice choice, const std::string& id) {
    choice.id = id == "cpu" ? id : offer_for(id).info.id;
    std::unique_ptr<gpu::Device>& device = open_[choice];
    if (device) return *device;
    if (id == "cpu") return *(device = gpu::open_cpu(choice.threads));

    device = gpu::open_vulkan(index_of(id), options_for(choice));
    if (tuning_since_) {
        tuning_seconds_ += gpu::seconds_since(*tuning_since_);
        offers_.reset();  // Some of their features may have failed.
    }
    return *device;
}

}  // namespace parrotlet
