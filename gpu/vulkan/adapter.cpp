#include "gpu/vulkan/adapter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "gpu/vulkan/dispatch.h"
#include "gpu/vulkan/shader_code.h"

namespace parrotlet::gpu::vulkan {
namespace {

using Handle = vk::raii::PhysicalDevice;

// By name, since older headers lack it.
constexpr const char* cooperative_extension = "VK_KHR_cooperative_matrix";

template <class Features>
Features features_of(const Handle& device) {
    return device.getFeatures2<vk::PhysicalDeviceFeatures2, Features>().template get<Features>();
}

template <class Properties>
Properties properties_of(const Handle& device) {
    return device.getProperties2<vk::PhysicalDeviceProperties2, Properties>().template get<Properties>();
}

bool has_extension(const Handle& device, std::string_view name) {
    return std::ranges::any_of(device.enumerateDeviceExtensionProperties(),
                               [&](const auto& extension) { return name == extension.extensionName.data(); });
}

DeviceKind kind_of(vk::PhysicalDeviceType type) {
    if (type == vk::PhysicalDeviceType::eCpu) return DeviceKind::software_vulkan;
    return type == vk::PhysicalDeviceType::eDiscreteGpu ? DeviceKind::discrete_gpu : DeviceKind::integrated_gpu;
}

std::string driver_of(const Handle& device) {
    const auto properties = device.getProperties();
    const std::string api =
        fmt::format("Vulkan {}.{}.{}", VK_API_VERSION_MAJOR(properties.apiVersion),
                    VK_API_VERSION_MINOR(properties.apiVersion), VK_API_VERSION_PATCH(properties.apiVersion));
    if (properties.apiVersion < VK_API_VERSION_1_2)
        return fmt::format("version {:x}, {}", properties.driverVersion, api);
    const auto driver = properties_of<vk::PhysicalDeviceDriverProperties>(device);
    return fmt::format("{} {}, {}", driver.driverName.data(), driver.driverInfo.data(), api);
}

void find_memory(Adapter& adapter) {
    const auto memory = adapter.handle.getMemoryProperties();
    size_t& bytes = adapter.offer.info.memory_bytes;
    for (std::uint32_t heap = 0; heap < memory.memoryHeapCount; ++heap) {
        if (!(memory.memoryHeaps[heap].flags & vk::MemoryHeapFlagBits::eDeviceLocal) ||
            memory.memoryHeaps[heap].size <= bytes)
            continue;
        adapter.heap = heap;
        bytes = memory.memoryHeaps[heap].size;
    }
    const char* cap = std::getenv("PARROTLET_GPU_MEGABYTES");
    if (const size_t megabytes = cap != nullptr ? std::strtoull(cap, nullptr, 10) : 0;
        megabytes > 0 && megabytes < bytes / 1'000'000)
        bytes = megabytes * 1'000'000;
    adapter.reports_budget = has_extension(adapter.handle, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
}

#ifdef PARROTLET_COOPERATIVE_MATRIX
/// For each size that a subgroup can be given, the largest shape that takes f16 to f32 and suits the shaders.
void find_fragments(Adapter& adapter) {
    const Handle& device = adapter.handle;
    if (device.getProperties().apiVersion < VK_API_VERSION_1_3) return;
    const auto core = features_of<vk::PhysicalDeviceVulkan12Features>(device);
    const auto stages =
        properties_of<vk::PhysicalDeviceCooperativeMatrixPropertiesKHR>(device).cooperativeMatrixSupportedStages;
    if (!core.shaderFloat16 || !core.vulkanMemoryModel || !core.vulkanMemoryModelDeviceScope ||
        !(stages & vk::ShaderStageFlagBits::eCompute) ||
        !features_of<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>(device).cooperativeMatrix) {
        return;
    }
    const auto sizes = properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(device);
    adapter.sets_subgroup_size =
        static_cast<bool>(sizes.requiredSubgroupSizeStages & vk::ShaderStageFlagBits::eCompute);
    const size_t usual = adapter.offer.subgroup_size;
    const size_t largest = adapter.sets_subgroup_size ? sizes.maxSubgroupSize : usual;
    for (size_t crew = adapter.sets_subgroup_size ? sizes.minSubgroupSize : usual; crew <= largest; crew *= 2) {
        std::vector<Fragment> usable;
        for (const auto& shape : device.getCooperativeMatrixPropertiesKHR()) {
            using enum vk::ComponentTypeKHR;
            const Fragment fragment{.crew = crew, .rows = shape.MSize, .columns = shape.NSize, .depth = shape.KSize};
            if (shape.AType == eFloat16 && shape.BType == eFloat16 && shape.CType == eFloat32 &&
                shape.ResultType == eFloat32 && shape.scope == vk::ScopeKHR::eSubgroup &&
                !shape.saturatingAccumulation && fragment.suits_cooperative_shaders()) {
                usable.push_back(fragment);
            }
        }
        const auto volume = [](const Fragment& each) { return each.rows * each.columns * each.depth; };
        if (!usable.empty()) adapter.offer.fragments.push_back(std::ranges::max(usable, {}, volume));
    }
}
#else
void find_fragments(Adapter& adapter) {
    adapter.offer.info.notes.emplace_back(
        "cooperative_matrix is left out of this build, whose glslang or Vulkan headers were too old");
}
#endif

Adapter describe(Handle device, std::uint32_t queue_family, size_t index) {
    const auto properties = device.getProperties();
    const auto& limits = properties.limits;
    Adapter adapter{.handle = std::move(device), .queue_family = queue_family};
    adapter.timestamp_bits = adapter.handle.getQueueFamilyProperties()[queue_family].timestampValidBits;
    const Handle& handle = adapter.handle;
    Offer& offer = adapter.offer;
    offer.info = {.id = "vulkan:" + std::to_string(index),
                  .name = properties.deviceName.data(),
                  .kind = kind_of(properties.deviceType),
                  .f16 = features_of<vk::PhysicalDevice16BitStorageFeatures>(handle).storageBuffer16BitAccess != 0};
    offer.driver = driver_of(handle);
    offer.subgroup_size = properties_of<vk::PhysicalDeviceSubgroupProperties>(handle).subgroupSize;
    // Past 2 GiB some drivers compute addresses wrongly, whatever they state.
    offer.limits = {
        .binding_bytes = std::min<size_t>(limits.maxStorageBufferRange, size_t{1} << 31),
        .buffer_bytes = properties_of<vk::PhysicalDeviceMaintenance3Properties>(handle).maxMemoryAllocationSize,
        .shared_bytes = limits.maxComputeSharedMemorySize,
        .threads = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
        .groups = limits.maxComputeWorkGroupCount[0]};
    if (properties.apiVersion >= VK_API_VERSION_1_3) {
        offer.limits.buffer_bytes = std::min<size_t>(
            offer.limits.buffer_bytes, properties_of<vk::PhysicalDeviceMaintenance4Properties>(handle).maxBufferSize);
    }
    find_memory(adapter);
    if (offer.info.f16 && has_extension(handle, cooperative_extension)) find_fragments(adapter);
    offer.info.cooperative_matrix = !offer.fragments.empty();
    offer.info.integer_dot =
        has_extension(handle, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME) &&
        features_of<vk::PhysicalDeviceShaderIntegerDotProductFeatures>(handle).shaderIntegerDotProduct != 0;
    offer.file_stem = fmt::format("{:04x}-{:04x}-{:x}-{}", properties.vendorID, properties.deviceID,
                                  properties.driverVersion, offer.subgroup_size);
    offer.fingerprint = fmt::format("{} {} {:02x} {:x}", offer.info.name, offer.driver,
                                    fmt::join(properties.pipelineCacheUUID, ""), hash_of_shaders());
    return adapter;
}

}  // namespace

size_t Adapter::withheld_bytes() const {
    if (!reports_budget) return 0;
    using Budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT;
    const size_t budget =
        handle.getMemoryProperties2<vk::PhysicalDeviceMemoryProperties2, Budget>().get<Budget>().heapBudget[heap];
    return offer.info.memory_bytes - std::min(budget, offer.info.memory_bytes);
}

vk::raii::Device Adapter::open(Variant variant, bool integer_dot) const {
    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue{
        .queueFamilyIndex = queue_family, .queueCount = 1, .pQueuePriorities = &priority};
    vk::PhysicalDevice16BitStorageFeatures storage{.storageBuffer16BitAccess = variant != Variant::f32};
    std::vector<const char*> extensions;
    // A driver that translates to another interface, such as Metal, must be told that we know.
    if (has_extension(handle, "VK_KHR_portability_subset")) extensions.push_back("VK_KHR_portability_subset");
    vk::PhysicalDeviceShaderIntegerDotProductFeatures integers{.shaderIntegerDotProduct = VK_TRUE};
    if (integer_dot) {
        storage.pNext = &integers;
        extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
    }
#ifdef PARROTLET_COOPERATIVE_MATRIX
    vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrices{.cooperativeMatrix = VK_TRUE};
    vk::PhysicalDeviceVulkan13Features subgroups{.pNext = &matrices,
                                                 .subgroupSizeControl = VK_TRUE,
                                                 .computeFullSubgroups = VK_TRUE,
                                                 .shaderIntegerDotProduct = integer_dot};
    vk::PhysicalDeviceVulkan12Features core{.pNext = &subgroups,
                                            .shaderFloat16 = VK_TRUE,
                                            .vulkanMemoryModel = VK_TRUE,
                                            .vulkanMemoryModelDeviceScope = VK_TRUE};
    if (variant == Variant::cooperative_matrix) {
        storage.pNext = &core;  // In place of `integers`, which may not be in one chain with the features of 1.3.
        extensions.push_back(cooperative_extension);
    }
#endif
    return handle.createDevice(
        vk::DeviceCreateInfo{.pNext = &storage}.setQueueCreateInfos(queue).setPEnabledExtensionNames(extensions));
}

std::vector<Adapter> adapters_of(const Instance& instance) {
    std::vector<Adapter> adapters;
    for (Handle& device : instance.devices()) {
        const auto properties = device.getProperties();
        const auto families = device.getQueueFamilyProperties();
        const auto compute = std::ranges::find_if(families, [](const auto& family) {
            return static_cast<bool>(family.queueFlags & vk::QueueFlagBits::eCompute);
        });
        if (properties.apiVersion < VK_API_VERSION_1_1 || compute == families.end() ||
            properties.limits.maxPerStageDescriptorStorageBuffers < most_tensors) {
            continue;
        }
        adapters.push_back(
            describe(std::move(device), static_cast<std::uint32_t>(compute - families.begin()), adapters.size()));
    }
    return adapters;
}

}  // namespace parrotlet::gpu::vulkan
