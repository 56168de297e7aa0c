// The loss of each token of a batch, and on request the gradients, worked out a micro-batch at a time.
#pragma once

#include "engine/model/transformer.h"
#include "engine/train/batches.h"
#include "engine/train/split.h"

namespace parrotlet {

/// The shape of a batch's sequences.
struct Framing {
    size_t length = 0;
    bool is_packed = false;  ///< Several texts share one, as the batch's `starts` say.
};

/// What training adds to the forward pass.
struct Backward {
    /// A flat row for each stream, to which it adds its part of the gradient of the mean loss, times the loss scale.
    gpu::Tensor gradients;
    gpu::Tensor step_state;
    float dropout = 0;
    float label_smoothing = 0;
    float balance = 0;
    bool recomputes = false;  ///< Works each layer out again in the backward pass, to save memory.
};

class LossProgram {
public:
    LossProgram(const Model& model, Split split, Framing framing, const Backward& backward = {});

    /// `seed` decides the dropout.
    void begin(Batch batch, std::uint32_t seed = 0);
    /// Returns true when the device has all of the batch, or false soon after the deadline.
    bool advance(gpu::Clock::time_point deadline);

    [[nodiscard]] size_t scored() const { return scored_; }
    /// In nats, one for each target of the batch, and zero for the unscored. The next batch can begin before they come.
    std::future<std::vector<float>> take_losses();
    /// [layer, expert]: how many scored tokens went to each since the last call. Only the layers that learn count them.
    std::vector<float> take_loads();

private:
    /// The losses of a micro-batch, on their way from the device.
    struct Reading {
        size_t first_token = 0;
        std::future<std::vector<float>> values;

        void collect(std::vector<float>& losses);
    };

    /// Stream s of n takes micro-batches s, s + n, s + 2n and so on.
    struct Stream {
        Stream(const Model& model, size_t sequences, Framing framing, const Backward& backward);

        Pass pass;
        gpu::CrossEntropy loss;
        std::unique_ptr<gpu::Executable> program;
        size_t first_token = 0;  ///< Of its current micro-batch.
        bool is_loaded = false;
        Reading latest;
    };

    void load(const Stream& stream) const;
    void advance(Stream& stream, gpu::Clock::time_point deadline);

    const Model& model_;
    std::vector<Stream> streams_;
    Batch batch_;
    std::uint32_t seed_ = 0;
    size_t scored_ = 0;
    std::vector<float> losses_;
};

}  // namespace parrotlet
