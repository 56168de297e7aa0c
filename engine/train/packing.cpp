#include "engine/train/packing.h"

#include <algorithm>

namespace parrotlet {

PackedExamples::PackedExamples(MarkedText text, std::vector<size_t> starts, size_t length, std::uint64_t seed)
    : text_(text), length_(length), seed_(seed), cuts_(std::move(starts)) {
    cuts_.push_back(text.tokens.size());
    const size_t examples = cuts_.size() - 1;
    for (size_t index = 0; index < examples; ++index) {
        for (size_t cut = cuts_[index] + length; cut + 1 < cuts_[index + 1]; cut += length) cuts_.push_back(cut);
    }
    std::ranges::inplace_merge(cuts_, cuts_.begin() + static_cast<std::ptrdiff_t>(examples) + 1);
    order_.resize(cuts_.size() - 1);
}

Batch PackedExamples::batch(size_t step, size_t sequences) {
    if (sequences_ > step * sequences) rewind();
    while (sequences_ < step * sequences) next_sequence(SIZE_MAX);
    Batch batch;
    for (size_t index = 0; index < sequences; ++index) add_to(batch, next_sequence(SIZE_MAX));
    return batch;
}

Batch PackedExamples::all() {
    rewind();
    Batch batch;
    for (std::vector<Stretch> sequence; !(sequence = next_sequence(1)).empty();) add_to(batch, sequence);
    rewind();
    return batch;
}

void PackedExamples::rewind() {
    drawn_ = sequences_ = 0;
    waiting_.clear();
}

void PackedExamples::draw() {
    if (drawn_ % order_.size() == 0) {
        Random random(seed_, Purpose::data_order, drawn_ / order_.size());
        put_in_random_order(order_, random);
    }
    const size_t part = order_[drawn_++ % order_.size()];
    const size_t first = cuts_[part];
    // Whatever follows the last scored token teaches nothing.
    size_t last = std::min(cuts_[part + 1], text_.tokens.size() - 1);
    while (last > first && text_.marks[last] != Mark::scored) --last;
    if (last > first) waiting_.push_back({.first = first, .size = last - first});
}

/// The example that has waited longest goes first, and then whichever of the next few still fit.
std::vector<PackedExamples::Stretch> PackedExamples::next_sequence(size_t passes) {
    constexpr size_t choice = 32;
    const size_t most_waiting = std::clamp<size_t>(order_.size() / 2, 1, choice);
    std::vector<Stretch> sequence;
    for (size_t room = length_;;) {
        while (waiting_.size() < most_waiting && !order_.empty() && drawn_ / order_.size() < passes) draw();
        const auto fitting = std::ranges::find_if(waiting_, [&](const Stretch& each) { return each.size <= room; });
        if (fitting == waiting_.end()) break;
        room -= sequence.emplace_back(*fitting).size;
        waiting_.erase(fitting);
    }
    ++sequences_;
    return sequence;
}

void PackedExamples::add_to(Batch& batch, const std::vector<Stretch>& sequence) const {
    const size_t begin = batch.inputs.size();
    for (const auto [first, size] : sequence) {
        batch.starts.resize(batch.inputs.size() + size, static_cast<std::int32_t>(batch.inputs.size() - begin));
        for (size_t at = first; at < first + size; ++at) {
            batch.inputs.push_back(text_.tokens[at]);
            batch.targets.push_back(text_.marks[at + 1] == Mark::scored ? text_.tokens[at + 1] : unscored);
        }
    }
    batch.padding += begin + length_ - batch.inputs.size();
    batch.starts.resize(begin + length_, static_cast<std::int32_t>(batch.inputs.size() - begin));
    batch.inputs.resize(begin + length_, 0);
    batch.targets.resize(begin + length_, unscored);
}

}  // namespace parrotlet
