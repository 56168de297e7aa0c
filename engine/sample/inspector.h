// Runs the transformer on a text, and keeps what its layers worked out on the way.
#pragma once

#include "engine/model/inspection.h"
#include "engine/model/transformer.h"
#include "engine/text/tokenizer.h"

namespace parrotlet {

/// A token as it can be shown. Bytes that are only a part of a character are written as \xE2.
std::string legible(const Tokenizer& tokenizer, Token token);

class Inspector {
public:
    /// Takes as many of the tokens as it can. There must be one.
    Inspector(const Model& model, const Tokenizer& tokenizer, Tokens tokens);

    /// Returns true at the end, or false soon after the deadline.
    bool advance(gpu::Clock::time_point deadline);
    Inspection take_result() { return std::move(result_); }

private:
    [[nodiscard]] Inspection::Layer read_layer(const LayerTrace& trace) const;
    [[nodiscard]] std::vector<Inspection::Guess> read_guesses() const;

    const Model& model_;
    const Tokenizer& tokenizer_;
    Inspection result_;
    std::vector<LayerTrace> traces_;
    gpu::Tensor logits_;
    std::unique_ptr<gpu::Executable> program_;  ///< The model, and then the head on each layer's output in turn.
    size_t programs_run_ = 0;
};

}  // namespace parrotlet
