// Turns a conversation into the tokens after which a model writes its reply.
#pragma once

#include "engine/text/tokenizer.h"

namespace parrotlet {

struct Exchange {
    std::string message;
    std::string reply;
};

/// The Jinja template for a model that knows no turns, so that other programs give it a conversation as we do.
constexpr std::string_view plain_template =
    "{% for message in messages %}{{ message['content'] }}"
    "{% if not loop.last and message['role'] != 'user' %}{{ '\\n' }}{% endif %}{% endfor %}";

/// The model's own template, or else that one.
inline std::string template_to_export(const Vocabulary& vocabulary) {
    return vocabulary.chat_template.empty() ? std::string(plain_template) : vocabulary.chat_template;
}

/// What a ChatML template gives a conversation that has no system prompt. It may be empty.
std::string default_system_prompt(const Vocabulary& vocabulary);

/// Whether the model takes turns in ChatML. Any other reads a conversation as one text, which it continues.
bool converses(const Tokenizer& tokenizer);

Tokens chat_prompt(const Tokenizer& tokenizer, const std::string& system_prompt, const std::vector<Exchange>& earlier,
                   const std::string& message);

}  // namespace parrotlet
