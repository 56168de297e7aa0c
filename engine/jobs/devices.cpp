#include "engine/jobs/devices.h"

#include <algorithm>

#include "engine/error.h"
#include "engine/train/planner.h"
#include "engine/train/trainer.h"
#include "gpu/cpu/cpu_device.h"
#include "gpu/layers.h"
#include "gpu/vulkan/vulkan_device.h"

namespace parrotlet {
namespace {

double measure_speed(gpu::Device& device) {
    constexpr size_t rows = 2048;
    constexpr size_t width = 192;
    const gpu::DataType precision = data_type_of(precision_on(device.info(), Precision::automatic));
    const gpu::DataType type = stored_as(precision);
    const size_t layers =
        device.info().kind == gpu::DeviceKind::cpu || device.info().kind == gpu::DeviceKind::software_vulkan ? 1 : 32;
    gpu::Program p(precision);
    const gpu::Affine weight{.weight = device.allocate(width, width, type)};
    gpu::Tensor x = device.allocate(rows, width, type);
    for (size_t layer = 0; layer < layers; ++layer) x = linear(p, x, weight);
    const auto program = device.compile(std::move(p));

    // The fastest of several, since the first runs also wake the threads and raise the clock.
    const auto end = gpu::Clock::now() + std::chrono::milliseconds(25);
    auto fastest = gpu::Clock::duration::max();
    for (int run = 0; run < 2 || gpu::Clock::now() < end; ++run) {
        const auto start = gpu::Clock::now();
        program->run();
        fastest = std::min(fastest, gpu::Clock::now() - start);
    }
    return static_cast<double>(2 * rows * width * width * layers) / std::chrono::duration<double>(fastest).count();
}

/// Discrete before integrated before software. The CPU device comes last.
const gpu::DeviceInfo& best_vulkan(const std::vector<gpu::DeviceInfo>& devices) {
    return *std::ranges::min_element(devices, {}, [](const gpu::DeviceInfo& info) {
        return std::pair(info.kind == gpu::DeviceKind::cpu, info.kind);
    });
}

}  // namespace

const std::vector<gpu::DeviceInfo>& Devices::list() {
    if (list_.empty()) {
        list_ = gpu::list_vulkan_devices();
        list_.insert(list_.begin(), gpu::describe_cpu());
    }
    return list_;
}

gpu::Device& Devices::for_training(const DeviceChoice& choice) {
    if (choice.id != "auto") return open(choice, choice.id);
    gpu::Device& cpu = open(choice, "cpu");
    const gpu::DeviceInfo& best = best_vulkan(list());
    if (best.kind == gpu::DeviceKind::cpu || best.kind == gpu::DeviceKind::software_vulkan) return cpu;
    gpu::Device& graphics = open(choice, best.id);
    return flops_per_second(graphics) > flops_per_second(cpu) ? graphics : cpu;
}

gpu::Device& Devices::for_generation(const DeviceChoice& choice) {
    return open(choice, choice.id == "auto" ? "cpu" : choice.id);
}

double Devices::flops_per_second(gpu::Device& device) {
    if (!speeds_.contains(&device)) speeds_[&device] = measure_speed(device);
    return speeds_[&device];
}

gpu::Device& Devices::open(DeviceChoice choice, const std::string& id) {
    choice.id = id;
    std::unique_ptr<gpu::Device>& device = open_[choice];
    if (device) return *device;
    if (id == "cpu") return *(device = gpu::open_cpu(choice.threads));

    const size_t index = vulkan_index(id);
    const gpu::DeviceInfo& info = list()[index + 1];
    for (const std::string& feature : choice.kernels.value_or(std::vector<std::string>{})) {
        if (feature != "f16" || !info.f16) fail("there are no {} kernels for {}", feature, info.name);
    }
    return *(device = gpu::open_vulkan(index, {.allow_f16 = !choice.kernels || !choice.kernels->empty()}));
}

size_t Devices::vulkan_index(const std::string& id) {
    if (list().size() == 1)
        fail("no Vulkan device was found. Install your GPU's Vulkan driver, or choose the CPU (--device cpu)");
    const auto found = std::ranges::find(list_, id == "vulkan" ? best_vulkan(list_).id : id, &gpu::DeviceInfo::id);
    if (found == list_.end()) fail("there is no device \"{}\"; the last one is {}", id, list_.back().id);
    return static_cast<size_t>(found - list_.begin()) - 1;
}

}  // namespace parrotlet
