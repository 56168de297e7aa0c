#include "engine/model/model.h"

#include <algorithm>
#include <cmath>

#include "engine/random.h"

namespace parrotlet {

Model::Model(gpu::Device& device, const ModelConfig& config, gpu::DataType precision, Trainable trainable,
             const NamedSlabs& base)
    : device_(device),
      config_(config),
      precision_(precision),
      layout_(config, trainable),
      master_(device.allocate(1, layout_.size)) {
    if (precision == gpu::DataType::f16) rounded_ = device.allocate(1, layout_.matrices_end, precision);
    NamedSlabs by_name = base;
    for (const Parameter& parameter : layout_.parameters) by_name[parameter.name] = {operand(parameter)};
    weights_ = bind_weights(config, [&](const Parameter& parameter) { return by_name.at(parameter.name); }, trainable);
}

Model::Model(gpu::Device& device, const ModelConfig& config, gpu::DataType precision, const NamedSlabs& weights)
    : device_(device),
      config_(config),
      precision_(precision),
      layout_(config),
      weights_(bind_weights(config, [&](const Parameter& parameter) { return weights.at(parameter.name); })) {}

gpu::DataType Model::cache_type() const {
    using enum gpu::DataType;
    return weights_.head.type != f32 && device_.info().holds_f16 ? f16 : stored_as(precision_);
}

void Model::set_weights(const std::vector<float>& flat) {
    master_.write(flat);
    round_weights();
}

void Model::round_weights() {
    if (!rounded_) return;
    gpu::Program program;
    for (const Parameter& parameter : layout_.parameters) {
        if (parameter.is_matrix()) program.record(gpu::Copy{.x = parameter.in(master_), .out = parameter.in(rounded_)});
    }
    device_.compile(std::move(program))->run();
}

gpu::Tensor Model::operand(const Parameter& parameter) const {
    return parameter.in(rounded_ && parameter.is_matrix() ? rounded_ : master_);
}

std::vector<float> initial_weights(const Layout& layout, std::uint64_t seed) {
    using enum Parameter::Role;
    std::vector<float> flat(layout.size);
    for (const Parameter& parameter : layout.parameters) {
        const std::span<float> values = std::span(flat).subspan(parameter.offset, parameter.size());
        // Biases and projections stay zero, so that every block starts as the identity.
        if (parameter.role == gain) std::ranges::fill(values, 1.0F);
        if (parameter.is_matrix() && parameter.role != projection) {
            Random random(seed, Purpose::weights, parameter.offset);
            const double bound =
                (parameter.role == embedding ? 1 : 0.5) / std::sqrt(static_cast<double>(parameter.columns));
            for (float& value : values) value = static_cast<float>((2 * random.uniform() - 1) * bound);
        }
    }
    return flat;
}

}  // namespace parrotlet
