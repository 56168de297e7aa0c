#include "gpu/vulkan/instance.h"

#include <algorithm>

#include "gpu/vulkan/dispatch.h"

namespace parrotlet::gpu::vulkan {
namespace {

DeviceKind kind_of(vk::PhysicalDeviceType type) {
    if (type == vk::PhysicalDeviceType::eCpu) return DeviceKind::software_vulkan;
    return type == vk::PhysicalDeviceType::eDiscreteGpu ? DeviceKind::discrete_gpu : DeviceKind::integrated_gpu;
}

size_t largest_local_heap(const vk::raii::PhysicalDevice& device) {
    const auto memory = device.getMemoryProperties();
    size_t largest = 0;
    for (const vk::MemoryHeap& heap : std::span(memory.memoryHeaps.data(), memory.memoryHeapCount)) {
        if (heap.flags & vk::MemoryHeapFlagBits::eDeviceLocal) largest = std::max<size_t>(largest, heap.size);
    }
    return largest;
}

bool stores_f16(const vk::raii::PhysicalDevice& device) {
    const auto features = device.getFeatures2<vk::PhysicalDeviceFeatures2, vk::PhysicalDevice16BitStorageFeatures>();
    return features.get<vk::PhysicalDevice16BitStorageFeatures>().storageBuffer16BitAccess != 0;
}

}  // namespace

Instance::Instance(VulkanOptions options) : options_(std::move(options)) {
    const vk::ApplicationInfo application{.pApplicationName = "Parrotlet", .apiVersion = VK_API_VERSION_1_1};
    vk::InstanceCreateInfo request{.pApplicationInfo = &application};
    if (!options_.on_validation_message) {
        instance_ = loader_.createInstance(request);
        return;
    }

    const std::array layers{"VK_LAYER_KHRONOS_validation"};
    const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
    const std::array checks{vk::ValidationFeatureEnableEXT::eSynchronizationValidation};
    const auto features = vk::ValidationFeaturesEXT().setEnabledValidationFeatures(checks);
    instance_ = loader_.createInstance(
        request.setPNext(&features).setPEnabledLayerNames(layers).setPEnabledExtensionNames(extensions));

    using Severity = vk::DebugUtilsMessageSeverityFlagBitsEXT;
    messenger_ = instance_.createDebugUtilsMessengerEXT({
        .messageSeverity = Severity::eWarning | Severity::eError,
        .messageType = vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation,
        // Generic, because the parameters' types differ between versions of Vulkan-Hpp.
        .pfnUserCallback = [](auto, auto, const auto* message, void* listener) -> VkBool32 {
            static_cast<VulkanOptions*>(listener)->on_validation_message(message->pMessage);
            return VK_FALSE;
        },
        .pUserData = &options_,
    });
}

std::vector<Adapter> Instance::adapters() const {
    std::vector<Adapter> adapters;
    for (vk::raii::PhysicalDevice& device : instance_.enumeratePhysicalDevices()) {
        const auto properties = device.getProperties();
        const auto families = device.getQueueFamilyProperties();
        const auto compute = std::ranges::find_if(families, [](const auto& family) {
            return static_cast<bool>(family.queueFlags & vk::QueueFlagBits::eCompute);
        });
        if (properties.apiVersion < VK_API_VERSION_1_1 || compute == families.end() ||
            properties.limits.maxPerStageDescriptorStorageBuffers < most_tensors) {
            continue;
        }
        DeviceInfo info{.id = "vulkan:" + std::to_string(adapters.size()),
                        .name = properties.deviceName.data(),
                        .kind = kind_of(properties.deviceType),
                        .f16 = options_.allow_f16 && stores_f16(device),
                        .memory_bytes = largest_local_heap(device)};
        adapters.push_back({.handle = std::move(device),
                            .queue_family = static_cast<std::uint32_t>(compute - families.begin()),
                            .info = std::move(info)});
    }
    return adapters;
}

}  // namespace parrotlet::gpu::vulkan
