#include "engine/sample/grammar/constraint.h"

#include <algorithm>
#include <cmath>

#include "engine/error.h"

namespace parrotlet {

Constraint::Constraint(Grammar grammar, const Tokenizer& tokenizer, Tokens ends)
    : automaton_(std::move(grammar)), state_(automaton_.start()), tokenizer_(tokenizer), ends_(std::move(ends)) {
    grow_tree();
}

void Constraint::grow_tree() {
    const auto none = static_cast<Token>(tokenizer_.size());
    std::vector<std::pair<std::string_view, Token>> sorted;
    for (Token token = 0; token < none; ++token) {
        const std::string& bytes = tokenizer_.bytes_of(token);
        if (!bytes.empty() && bytes.size() <= 0xffff && std::ranges::count(ends_, token) == 0)
            sorted.emplace_back(bytes, token);
    }
    std::ranges::sort(sorted);

    std::vector<size_t> path;
    const auto climb_to = [&](size_t depth) {
        for (; path.size() > depth; path.pop_back())
            tree_[path.back()].after = static_cast<std::uint32_t>(tree_.size());
    };
    for (std::string_view previous; const auto& [bytes, token] : sorted) {
        // A token with the same bytes as another gets a last node of its own.
        const auto shared =
            static_cast<size_t>(std::ranges::mismatch(bytes, std::exchange(previous, bytes)).in1 - bytes.begin());
        climb_to(std::min(shared, bytes.size() - 1));
        for (size_t depth = path.size(); depth < bytes.size(); ++depth) {
            path.push_back(tree_.size());
            tree_.push_back({.depth = static_cast<std::uint16_t>(depth),
                             .byte = static_cast<std::uint8_t>(bytes[depth]),
                             .token = none});
        }
        tree_.back().token = token;
        deepest_ = std::max(deepest_, bytes.size());
    }
    climb_to(0);
}

std::vector<std::uint8_t> Constraint::allowed_tokens() {
    std::vector<std::uint8_t> allowed(tokenizer_.size() + 1);
    std::vector<Automaton::State> states(deepest_ + 1, state_);
    for (size_t index = 0; index < tree_.size();) {
        const Node node = tree_[index];
        const Automaton::State state = states[node.depth + 1U] = automaton_.next(states[node.depth], node.byte);
        if (state == Automaton::dead) {
            index = node.after;
        } else {
            allowed[node.token] = 1;
            ++index;
        }
    }
    for (const Token end : ends_) allowed[end] = automaton_.can_end(state_) ? 1 : 0;
    return allowed;
}

void Constraint::mask(std::span<float> logits) {
    constexpr size_t most_states = 20'000;  // Of a kilobyte each.
    constexpr size_t most_masks = 200;
    if (masks_.size() == most_masks || automaton_.size() > most_states) {
        masks_.clear();
        state_ = automaton_.forget_all_but(state_);
    }
    if (!masks_.contains(state_)) masks_[state_] = allowed_tokens();
    const std::uint8_t* allowed = masks_[state_].data();
    for (size_t token = 0; token < logits.size(); ++token) logits[token] += allowed[token] != 0 ? 0.0F : -INFINITY;
}

void Constraint::accept(Token token) {
    state_ = automaton_.after(state_, tokenizer_.bytes_of(token));
    if (state_ == Automaton::dead) fail("the grammar does not allow the reply to go on that way");
}

}  // namespace parrotlet
