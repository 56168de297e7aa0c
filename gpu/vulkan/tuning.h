// Finds out, on the device itself, which variants of the kernels compute rightly and which tiles are fast.
#pragma once

#include <functional>

#include "gpu/device.h"
#include "gpu/vulkan/kernels.h"

namespace parrotlet::gpu::vulkan {

/// What a driver says of a device.
struct Offer {
    DeviceInfo info;
    std::string driver;
    Limits limits;
    size_t subgroup_size = 0;
    std::vector<Fragment> fragments;  ///< For cooperative matrices.
    std::string file_stem;            ///< Names its files in the cache.
    std::string fingerprint;          ///< Changes with the driver and with our shaders.

    [[nodiscard]] Variant best_variant() const {
        return !fragments.empty() ? Variant::cooperative_matrix : info.f16 ? Variant::f16 : Variant::f32;
    }
};

/// How one variant did, with one shape of fragment.
struct Trial {
    Variant variant = Variant::f32;
    Products products;                      ///< With the tiles that passed, and their speeds.
    size_t checks = 0;                      ///< Comparisons with the CPU device.
    std::string fault;                      ///< The first that failed. Such a variant is never used.
    double quantised_flops_per_second = 0;  ///< On weights that it turns into floats.
};

/// How the kernel for integer dot products did. It serves any variant.
struct IntegerTrial {
    size_t checks = 0;
    std::string fault;
    double quantised_flops_per_second = 0;

    [[nodiscard]] bool was_made() const { return checks != 0 || !fault.empty(); }
};

/// Exactly the features that a user asks for.
struct Features {
    Variant variant = Variant::f32;
    bool integer_dot = false;
};
constexpr Features all_features{.variant = Variant::cooperative_matrix, .integer_dot = true};

struct Tuning {
    std::vector<Trial> trials;
    IntegerTrial integer_dot;
    double bytes_per_second = 0;

    /// Whether `tune` would have nothing to add.
    [[nodiscard]] bool covers(Features features, const Offer& offer) const;
    /// The features that are wanted, or else the fastest. Throws, naming the device, if one is missing or faulty.
    [[nodiscard]] Kernels kernels_for(const std::string& device, std::optional<Features> wanted = {}) const;
    /// Takes the features that failed out of `info`, and notes why.
    void drop_faulty(DeviceInfo& info) const;

    [[nodiscard]] std::string as_text() const;
    /// Without any trials, if the text is not that of a tuning.
    static Tuning from_text(const std::string& text);
};

struct TuningHooks {
    std::function<std::unique_ptr<Device>(const Kernels&)> open;  ///< Gives the device with the kernels to try.
    std::function<void(const Tuning&)> keep = [](const Tuning& /*so_far*/) {};
};

/// Adds to `tuning` the trials that it lacks, up to those features. Either hook may throw to end it early.
Tuning tune(Tuning tuning, Features up_to, const Offer& offer, const TuningHooks& hooks);

}  // namespace parrotlet::gpu::vulkan
