// Packs examples, such as conversations, into sequences, where each sees only itself.
#pragma once

#include <deque>

#include "engine/text/marks.h"
#include "engine/train/batches.h"

namespace parrotlet {

/// Each pass takes the examples in a new order. One that is longer than a sequence is learned in parts.
/// A batch depends only on the seed and its step.
class PackedExamples {
public:
    /// `starts` are the places that have that mark. Some token is scored.
    PackedExamples(MarkedText text, std::vector<size_t> starts, size_t length, std::uint64_t seed);

    /// Quick for the step after the last. Any other is worked out from the start.
    Batch batch(size_t step, size_t sequences);
    /// Every example once, for validation.
    Batch all();

private:
    /// Of inputs. Each one's target is the token after it.
    struct Stretch {
        size_t first = 0, size = 0;
    };

    void rewind();
    void draw();
    std::vector<Stretch> next_sequence(size_t passes);
    void add_to(Batch& batch, const std::vector<Stretch>& sequence) const;

    MarkedText text_;
    size_t length_;
    std::uint64_t seed_;
    std::vector<size_t> cuts_;  ///< Where each part starts, and then the end of the text.
    std::vector<std::uint32_t> order_;
    size_t drawn_ = 0;
    size_t sequences_ = 0;  ///< That have been made.
    std::deque<Stretch> waiting_;
};

}  // namespace parrotlet
