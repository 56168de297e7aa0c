#include "engine/sample/grammar/automaton.h"

#include <algorithm>
#include <unordered_set>

#include "engine/error.h"

namespace parrotlet {

Automaton::Automaton(Grammar grammar) : grammar_(std::move(grammar)) {
    state_of({});
    std::vector<Way> ways;
    for (const Grammar::Sequence& sequence : grammar_.rules.front())
        ways.push_back(push(sequence.data(), sequence.data() + sequence.size(), nothing));
    start_ = state_of(ways);
}

/// A sequence that has ended leaves no frame, so a rule that ends in itself repeats without growing the stack.
Automaton::Way Automaton::push(const Grammar::Symbol* next, const Grammar::Symbol* end, Way below) {
    if (next == end) return below;
    const auto [entry, is_new] = frame_numbers_.emplace(std::pair(next, below), frames_.size());
    if (is_new) frames_.push_back({.next = next, .end = end, .below = below});
    return entry->second;
}

Automaton::State Automaton::state_of(std::vector<Way> waiting) {
    constexpr size_t most_ways = 100'000;
    constexpr size_t most_frames = 4'000'000;
    std::unordered_set<Way> seen;
    std::vector<Way> ways;
    while (!waiting.empty()) {
        const Way way = waiting.back();
        waiting.pop_back();
        if (!seen.insert(way).second) continue;
        if (seen.size() > most_ways || frames_.size() > most_frames)
            fail("the grammar has too many ways to read the same text");
        const Frame top = frames_[way];
        if (way == nothing || !top.next->is_rule) {
            ways.push_back(way);
            continue;
        }
        const Way rest = push(top.next + 1, top.end, top.below);
        for (const Grammar::Sequence& sequence : grammar_.rules[top.next->index])
            waiting.push_back(push(sequence.data(), sequence.data() + sequence.size(), rest));
    }
    std::ranges::sort(ways);
    const auto [entry, is_new] = state_numbers_.emplace(std::move(ways), steps_.size());
    if (is_new) {
        ways_.push_back(&entry->first);
        steps_.emplace_back().fill(unknown);
    }
    return entry->second;
}

Automaton::State Automaton::work_out(State state, std::uint8_t byte) {
    // The bytes that exactly the same ways take lead to the same state, and are often most of them.
    std::bitset<256> alike = ~std::bitset<256>();
    std::vector<Way> moved;
    for (const Way way : *ways_[state]) {
        if (way == nothing) continue;
        const Frame top = frames_[way];
        const std::bitset<256>& taken = grammar_.byte_sets[top.next->index];
        alike &= taken[byte] ? taken : ~taken;
        if (taken[byte]) moved.push_back(push(top.next + 1, top.end, top.below));
    }
    const State next = state_of(std::move(moved));
    for (size_t other = 0; other < 256; ++other) {
        if (alike[other]) steps_[state][other] = next;
    }
    return next;
}

Automaton::State Automaton::after(State state, std::string_view bytes) {
    for (const char byte : bytes) state = next(state, static_cast<std::uint8_t>(byte));
    return state;
}

Automaton::State Automaton::forget_all_but(State state) {
    const std::vector<Way> first = *ways_[start_];
    const std::vector<Way> kept = *ways_[state];
    state_numbers_.clear();
    ways_.clear();
    steps_.clear();
    state_of({});
    start_ = state_of(first);
    return state_of(kept);
}

}  // namespace parrotlet
