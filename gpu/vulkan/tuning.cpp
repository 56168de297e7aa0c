#include "gpu/vulkan/tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "gpu/self_test.h"
#include "gpu/timing.h"

namespace parrotlet::gpu::vulkan {

// NOLINTBEGIN(misc-use-internal-linkage, modernize-type-traits): the library finds these by their namespace
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fragment, crew, rows, columns, depth)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tile, rows, columns, patch_rows, patch_columns, flops_per_second)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Products, cooperative, fragment, tiles)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, variant, products, checks, fault, quantised_flops_per_second)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(IntegerTrial, checks, fault, quantised_flops_per_second)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tuning, trials, integer_dot, bytes_per_second)
// NOLINTEND(misc-use-internal-linkage, modernize-type-traits)

namespace {

using Opener = std::function<std::unique_ptr<Device>(const Kernels&)>;

/// Work per second, at the first of a doubling size that takes long enough to hide the cost of submitting it.
/// `record(program, size)` returns its work.
template <class Record>
double speed_of(Device& device, DataType precision, size_t smallest, size_t largest, const Record& record) {
    constexpr double long_enough = 2e-3;
    for (size_t size = smallest;; size *= 2) {
        Program program(precision);
        const double work = record(program, size);
        const auto executable = device.compile(std::move(program));
        const bool is_last = size >= largest || fastest_run(device, *executable, 0) >= long_enough;
        if (is_last) return work / fastest_run(device, *executable, 0.03);
    }
}

double matmul_speed(Device& device, DataType type, DataType weights) {
    return speed_of(device, type, 256, 4096, [&](Program& program, size_t side) {
        const size_t depth = std::min<size_t>(side, 768);
        // With a bias, the depth is not split, and the pipeline is the one that was just checked.
        program.record(Matmul{.a = device.allocate(side, depth, type),
                              .b = device.allocate(side, depth, weights),
                              .bias = device.allocate(1, side),
                              .out = program.activation(side, side),
                              .transpose_b = true});
        return flops_of(program.ops().back());
    });
}

double memory_speed(Device& device) {
    return speed_of(device, DataType::f32, 1 << 8, 1 << 14, [&](Program& program, size_t rows) {
        program.record(Copy{.x = device.allocate(rows, 1024), .out = program.activation(rows, 1024)});
        return static_cast<double>(2 * rows * 1024 * sizeof(float));
    });
}

/// With speeds at which no dispatch is cut or waited for, since that would be timed too.
Kernels unhurried(Kernels kernels) {
    kernels.bytes_per_second = INFINITY;
    for (Products* products : {&kernels.for_f32, kernels.for_f16 ? &*kernels.for_f16 : &kernels.for_f32}) {
        for (Tile& tile : products->tiles) tile.flops_per_second = 1e18;
    }
    return kernels;
}

/// `for_f32` is what has passed already, since an f16 program has f32 ops too.
Trial try_variant(Variant variant, const Fragment& fragment, const Products& for_f32, const Offer& offer,
                  const Opener& open) {
    Trial trial{.variant = variant,
                .products = {.cooperative = variant == Variant::cooperative_matrix, .fragment = fragment, .tiles = {}}};
    const DataType type = variant == Variant::f32 ? DataType::f32 : DataType::f16;
    const auto device_with = [&](std::vector<Tile> tiles) {
        Products products = trial.products;
        products.tiles = std::move(tiles);
        return open(unhurried(variant == Variant::f32 ? Kernels{.for_f32 = products}
                                                      : Kernels{.for_f32 = for_f32, .for_f16 = products}));
    };
    const auto passes = [&](const SelfTest& test) {
        trial.checks += test.checks;
        trial.fault = test.fault;
        return trial.fault.empty();
    };
    // A tile that the driver will not compile is left out. One that computes wrongly casts doubt on all of them.
    std::string refusal = "no tile fits the device's limits";
    for (Tile tile : trial.products.candidates(type, offer.limits)) {
        // A software driver takes seconds to compile each, and gains nothing from the large ones.
        if (offer.info.kind == DeviceKind::software_vulkan && tile.rows > 64) continue;
        try {
            const auto device = device_with({tile});
            if (!passes(test_matmul(*device, type))) return trial;
            tile.flops_per_second = matmul_speed(*device, type, type);
            trial.products.tiles.push_back(tile);
        } catch (const UnsupportedKernel& error) {
            refusal = error.what();
        }
    }
    if (trial.products.tiles.empty()) {
        trial.fault = refusal;
        return trial;
    }
    try {
        const auto device = device_with(trial.products.tiles);
        if (passes(test_every_op(*device, type)))
            trial.quantised_flops_per_second = matmul_speed(*device, type, DataType::q4_k);
    } catch (const UnsupportedKernel& error) {
        trial.fault = error.what();
    }
    return trial;
}

IntegerTrial try_integer_dot(const Products& for_f32, const Opener& open) {
    try {
        const auto device = open(unhurried({.for_f32 = for_f32, .integer_dot = true}));
        const SelfTest test = test_quantised(*device, DataType::f32);
        return {.checks = test.checks,
                .fault = test.fault,
                .quantised_flops_per_second =
                    test.fault.empty() ? matmul_speed(*device, DataType::f32, DataType::q4_k) : 0};
    } catch (const UnsupportedKernel& error) {
        return {.fault = error.what()};
    }
}

/// Tensor cores are where drivers fail worst. A fault is kept while they are tried, so a crash happens only once.
void try_cooperative(Tuning& tuning, const Offer& offer, const TuningHooks& hooks) {
    const Tuning before = tuning;
    for (const Fragment& fragment : offer.fragments) {
        Trial& trial =
            tuning.trials.emplace_back(Trial{.variant = Variant::cooperative_matrix,
                                             .products = {.cooperative = true, .fragment = fragment, .tiles = {}},
                                             .fault = "their test never finished; the check command tries again"});
        hooks.keep(tuning);
        try {
            trial =
                try_variant(Variant::cooperative_matrix, fragment, tuning.trials.front().products, offer, hooks.open);
        } catch (const std::system_error&) {
            throw;  // The driver has failed.
        } catch (const std::exception&) {
            hooks.keep(before);  // It was cancelled, or memory was short.
            throw;
        }
    }
}

/// The fastest that passed, or failing that the first, or null if the variant is not on offer.
const Trial* best_of(const std::vector<Trial>& trials, Variant variant) {
    const auto merit = [](const Trial& trial) { return trial.fault.empty() ? trial.products.flops_per_second() : 0; };
    const Trial* best = nullptr;
    for (const Trial& trial : trials) {
        if (trial.variant == variant && (best == nullptr || merit(trial) > merit(*best))) best = &trial;
    }
    return best;
}

bool works(const Trial* trial) {
    return trial != nullptr && trial->fault.empty();
}

}  // namespace

Tuning tune(Tuning tuning, Features up_to, const Offer& offer, const TuningHooks& hooks) {
    if (!tuning.covers({}, offer)) {
        const Trial& trial = tuning.trials.emplace_back(try_variant(Variant::f32, {}, {}, offer, hooks.open));
        if (works(&trial)) tuning.bytes_per_second = memory_speed(*hooks.open(unhurried({.for_f32 = trial.products})));
    }
    if (!tuning.covers({.variant = std::min(up_to.variant, Variant::f16)}, offer))
        tuning.trials.push_back(try_variant(Variant::f16, {}, tuning.trials.front().products, offer, hooks.open));
    if (!tuning.covers({.integer_dot = up_to.integer_dot}, offer))
        tuning.integer_dot = try_integer_dot(tuning.trials.front().products, hooks.open);
    if (!tuning.covers(up_to, offer)) try_cooperative(tuning, offer, hooks);
    hooks.keep(tuning);
    return tuning;
}

bool Tuning::covers(Features features, const Offer& offer) const {
    if (trials.empty()) return false;
    if (!works(&trials.front())) return true;  // Every variant has f32 ops, so there is no more to try.
    return trials.back().variant >= std::min(features.variant, offer.best_variant()) &&
           (integer_dot.was_made() || !features.integer_dot || !offer.info.integer_dot);
}

Kernels Tuning::kernels_for(const std::string& device, std::optional<Features> wanted) const {
    const auto require = [&](const std::string& name, bool exists, const std::string& fault) {
        if (!exists) throw std::runtime_error(fmt::format("there are no {} kernels for {}", name, device));
        if (fault.empty()) return;
        throw std::runtime_error(
            fmt::format("the {} kernels fail their test on {} ({}); update its driver, or choose another device", name,
                        device, fault));
    };
    const auto required = [&](Variant variant) {
        const Trial* trial = best_of(trials, variant);
        require(name_of(variant), trial != nullptr, trial != nullptr ? trial->fault : "");
        return trial;
    };
    const Trial* const plain = required(Variant::f32);
    const Trial* chosen = wanted ? required(wanted->variant) : plain;
    for (const Variant variant : {Variant::f16, Variant::cooperative_matrix}) {
        const Trial* trial = best_of(trials, variant);
        if (!wanted && works(trial) &&
            (chosen == plain || trial->products.flops_per_second() > chosen->products.flops_per_second()))
            chosen = trial;
    }
    if (wanted && wanted->integer_dot) require("integer_dot", integer_dot.was_made(), integer_dot.fault);
    return {.for_f32 = plain->products,
            .for_f16 = chosen != plain ? std::optional(chosen->products) : std::nullopt,
            .bytes_per_second = bytes_per_second,
            .integer_dot = wanted ? wanted->integer_dot
                                  : integer_dot.quantised_flops_per_second > chosen->quantised_flops_per_second};
}

void Tuning::drop_faulty(DeviceInfo& info) const {
    const auto is_faulty = [this](Variant variant) {
        return best_of(trials, variant) != nullptr && !works(best_of(trials, variant));
    };
    if (is_faulty(Variant::f32) || is_faulty(Variant::cooperative_matrix)) info.cooperative_matrix = false;
    if (is_faulty(Variant::f32) || is_faulty(Variant::f16)) info.f16 = info.cooperative_matrix;
    for (const Variant variant : {Variant::f32, Variant::f16, Variant::cooperative_matrix}) {
        if (is_faulty(variant))
            info.notes.push_back(
                fmt::format("the {} kernels are dropped: {}", name_of(variant), best_of(trials, variant)->fault));
    }
    if (is_faulty(Variant::f32) || !integer_dot.fault.empty()) info.integer_dot = false;
    if (!integer_dot.fault.empty()) info.notes.push_back("the integer_dot kernels are dropped: " + integer_dot.fault);
}

std::string Tuning::as_text() const {
    return nlohmann::json(*this).dump(1);
}

Tuning Tuning::from_text(const std::string& text) {
    try {
        return nlohmann::json::parse(text).get<Tuning>();
    } catch (const nlohmann::json::exception&) {
        return {};
    }
}

}  // namespace parrotlet::gpu::vulkan
