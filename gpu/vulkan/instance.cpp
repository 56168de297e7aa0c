#include "gpu/vulkan/instance.h"

namespace parrotlet::gpu::vulkan {

Instance::Instance(Listener on_validation_message) : listener_(std::move(on_validation_message)) {
    // The newest that is ever used. A device may stop at 1.1.
    const vk::ApplicationInfo application{.pApplicationName = "Parrotlet", .apiVersion = VK_API_VERSION_1_3};
    vk::InstanceCreateInfo request{.pApplicationInfo = &application};
    if (!listener_) {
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
            (*static_cast<Listener*>(listener))(message->pMessage);
            return VK_FALSE;
        },
        .pUserData = &listener_,
    });
}

}  // namespace parrotlet::gpu::vulkan
