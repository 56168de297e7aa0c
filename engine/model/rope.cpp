#include "engine/model/rope.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "engine/real.h"

namespace parrotlet {
namespace {

double plain_speed(const ModelConfig& config, size_t pair) {
    return std::pow(config.rope_theta, -2 * real(pair) / real(config.head_size));
}

/// One for a pair that turns often enough in the original context to stay as it is, and zero for one slowed in full.
double kept_share(const ModelConfig& config, size_t pair) {
    const RopeScaling& scaling = config.rope_scaling;
    const double turns_at_speed_one = real(scaling.original_context) / (2 * std::numbers::pi);
    if (scaling.kind == RopeScaling::Kind::llama3) {
        const double turns = plain_speed(config, pair) * turns_at_speed_one;
        return std::clamp((turns - scaling.few_turns) / (scaling.many_turns - scaling.few_turns), 0.0, 1.0);
    }
    // YaRN's ramp is even in the pair's number, not in its turns.
    const auto pair_with = [&](double turns) {
        return real(config.head_size) / 2 * std::log(turns_at_speed_one / turns) / std::log(config.rope_theta);
    };
    const double low = pair_with(scaling.many_turns);
    const double high = pair_with(scaling.few_turns);
    const double first = std::max(scaling.rounds_ramp ? std::floor(low) : low, 0.0);
    const double last = std::min(scaling.rounds_ramp ? std::ceil(high) : high, real(config.head_size - 1));
    return 1 - std::clamp((real(pair) - first) / (last == first ? 0.001 : last - first), 0.0, 1.0);
}

}  // namespace

std::vector<double> rope_divisors(const ModelConfig& config) {
    const RopeScaling& scaling = config.rope_scaling;
    if (scaling.kind == RopeScaling::Kind::listed) return scaling.divisors;
    std::vector<double> divisors(config.head_size / 2, 1);
    for (size_t pair = 0; pair < divisors.size() && scaling.kind != RopeScaling::Kind::none; ++pair)
        divisors[pair] = 1 / std::lerp(1 / scaling.factor, 1.0, kept_share(config, pair));
    return divisors;
}

std::vector<float> rope_angles(const ModelConfig& config, size_t first, size_t count, double size) {
    const std::vector<double> divisors = rope_divisors(config);
    const size_t half = divisors.size();
    std::vector<float> angles(count * config.head_size);
    for (size_t pair = 0; pair < half; ++pair) {
        // In double, because a float has no digits left for the angle once the position is in the millions.
        const double speed = plain_speed(config, pair) / divisors[pair];
        const std::complex<double> step = std::polar(1.0, speed);
        std::complex<double> turned = std::polar(size, real(first) * speed);
        for (size_t row = 0; row < count; ++row, turned *= step) {
            angles[row * config.head_size + pair] = static_cast<float>(turned.real());
            angles[row * config.head_size + half + pair] = static_cast<float>(turned.imag());
        }
    }
    return angles;
}

}  // namespace parrotlet
