// One turn of a conversation that a model learns from.
#pragma once

#include <string>
#include <vector>

namespace parrotlet {

struct Message {
    std::string role;
    std::string content;
    bool is_only_given = false;  ///< Its file gives it a weight of zero.

    /// Only the assistant's turns add to the loss.
    [[nodiscard]] bool is_scored() const { return role == "assistant" && !is_only_given; }
    bool operator==(const Message&) const = default;
};

using Messages = std::vector<Message>;

}  // namespace parrotlet
