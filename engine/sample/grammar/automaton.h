// Follows a grammar a byte at a time. A state is the set of all the ways in which the text so far can go on, and each
// step is worked out once and then looked up, so that a whole vocabulary can be tried from a state.
#pragma once

#include <array>
#include <map>

#include "engine/sample/grammar/grammar.h"

namespace parrotlet {

class Automaton {
public:
    using State = std::uint32_t;
    static constexpr State dead = 0;

    explicit Automaton(Grammar grammar);

    [[nodiscard]] State start() const { return start_; }
    /// Throws if the grammar is so ambiguous that the ways become too many.
    State next(State state, std::uint8_t byte) {
        const State known = steps_[state][byte];
        return known != unknown ? known : work_out(state, byte);
    }
    State after(State state, std::string_view bytes);

    [[nodiscard]] bool can_end(State state) const { return state != dead && ways_[state]->front() == nothing; }
    [[nodiscard]] bool must_end(State state) const { return state != dead && ways_[state]->back() == nothing; }

    [[nodiscard]] size_t size() const { return steps_.size(); }
    /// Frees all states but one, and returns its new number.
    State forget_all_but(State state);

private:
    static constexpr State unknown = ~State{0};

    /// A way to go on is a stack of symbols. Equal ones have the same number, and share what lies below their top.
    using Way = std::uint32_t;
    static constexpr Way nothing = 0;
    struct Frame {
        const Grammar::Symbol* next;
        const Grammar::Symbol* end;
        Way below;
    };

    Way push(const Grammar::Symbol* next, const Grammar::Symbol* end, Way below);
    State state_of(std::vector<Way> waiting);
    State work_out(State state, std::uint8_t byte);

    Grammar grammar_;
    std::vector<Frame> frames_{1};
    std::map<std::pair<const Grammar::Symbol*, Way>, Way> frame_numbers_;
    std::map<std::vector<Way>, State> state_numbers_;
    std::vector<const std::vector<Way>*> ways_;  ///< Of each state, in order. Each starts with a byte, or is `nothing`.
    std::vector<std::array<State, 256>> steps_;
    State start_;
};

}  // namespace parrotlet
