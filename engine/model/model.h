// A model's weights on a device.
#pragma once

#include "engine/model/parameters.h"
#include "gpu/device.h"

namespace parrotlet {

class Model {
public:
    /// A model to train, with `base` for whatever is not trainable. The other weights start as zeros. In f16, their
    /// matrices also have a rounded copy, which is what the forward pass reads.
    Model(gpu::Device& device, const ModelConfig& config, gpu::DataType precision, Trainable trainable = {},
          const NamedSlabs& base = {});
    /// A frozen model, whose weights may have any type. It has no master weights.
    Model(gpu::Device& device, const ModelConfig& config, gpu::DataType precision, const NamedSlabs& weights);

    /// `flat` follows the layout.
    void set_weights(const std::vector<float>& flat);
    /// Brings the rounded copy up to date, after a write to the master weights.
    void round_weights();

    [[nodiscard]] gpu::Device& device() const { return device_; }
    [[nodiscard]] const ModelConfig& config() const { return config_; }
    [[nodiscard]] gpu::DataType precision() const { return precision_; }
    [[nodiscard]] bool is_frozen() const { return !master_; }
    /// f16, unless both the weights and the activations are f32.
    [[nodiscard]] gpu::DataType cache_type() const;
    [[nodiscard]] const Layout& layout() const { return layout_; }
    [[nodiscard]] const Weights& weights() const { return weights_; }
    [[nodiscard]] const gpu::Tensor& master() const { return master_; }
    [[nodiscard]] const gpu::Tensor& rounded() const { return rounded_; }

    /// The tensor through which the forward pass reads a parameter.
    [[nodiscard]] gpu::Tensor operand(const Parameter& parameter) const;

private:
    gpu::Device& device_;
    ModelConfig config_;
    gpu::DataType precision_;
    Layout layout_;
    gpu::Tensor master_;
    gpu::Tensor rounded_;
    Weights weights_;
};

/// The weights that training starts from, the same on every device.
std::vector<float> initial_weights(const Layout& layout, std::uint64_t seed);

}  // namespace parrotlet
