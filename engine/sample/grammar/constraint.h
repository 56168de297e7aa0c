// Holds a reply to a grammar, by ruling out each token that would leave it.
#pragma once

#include "engine/sample/grammar/automaton.h"
#include "engine/text/tokenizer.h"

namespace parrotlet {

class Constraint {
public:
    /// One of the `ends` may come wherever the grammar may end.
    Constraint(Grammar grammar, const Tokenizer& tokenizer, Tokens ends);

    /// Gives −∞ to the tokens that cannot come next.
    void mask(std::span<float> logits);
    /// Throws if the token could not come.
    void accept(Token token);
    [[nodiscard]] bool is_complete() const { return automaton_.must_end(state_); }

    [[nodiscard]] bool may_end() const { return automaton_.can_end(state_); }

private:
    /// The vocabulary as a tree of bytes, in the order of a walk from its root.
    struct Node {
        std::uint32_t after;  ///< The first node that is not below this one.
        std::uint16_t depth;
        std::uint8_t byte;
        Token token;  ///< That ends here. Where none does, it is one past the vocabulary.
    };

    void grow_tree();
    std::vector<std::uint8_t> allowed_tokens();

    Automaton automaton_;
    Automaton::State state_;
    const Tokenizer& tokenizer_;
    Tokens ends_;
    std::vector<Node> tree_;
    size_t deepest_ = 0;
    std::map<Automaton::State, std::vector<std::uint8_t>> masks_;  ///< Inside a string, the same state comes again.
};

}  // namespace parrotlet
