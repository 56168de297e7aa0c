// Turns a conversation into the tokens after which a model writes its reply.
#pragma once

#include "engine/text/message.h"
#include "engine/text/prompt.h"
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

/// With `plain`, a model reads a conversation as one text, which it continues. `own` is whichever the model has.
enum class ChatTemplate : std::uint8_t { own, plain, chatml, llama3, genai };
constexpr std::array<std::string_view, 5> template_names{"auto", "plain", "chatml", "llama3", "genai"};

/// What GenAI's models that converse are given as their template, since their files have none.
constexpr std::string_view genai_template =
    "<bos>{% for message in messages %}<|{{ message['role'] }}_start|>{{ message['content'] }}<|{{ message['role'] "
    "}}_end|>"
    "{% endfor %}{% if add_generation_prompt %}<|assistant_start|>{% endif %}";

/// Empty if its template is none that we know.
std::optional<ChatTemplate> template_of(const Tokenizer& tokenizer);
inline bool converses(const Tokenizer& tokenizer) {
    return template_of(tokenizer) != ChatTemplate::plain;
}

struct Dialogue {
    ChatTemplate format = ChatTemplate::own;
    std::string system_prompt;
    std::vector<Exchange> exchanges;
};

/// The format that it comes to. Throws, naming the model's template, if that is unknown or it lacks the format's
/// tokens.
ChatTemplate resolve(ChatTemplate format, const Tokenizer& tokenizer);

/// For a model that is to learn from conversations. One with no template gets ChatML, if it has those tokens.
Tokenizer ready_to_converse(const Tokenizer& tokenizer);

/// A control token, or a text that is encoded on its own.
struct Piece {
    std::optional<Token> control;
    std::string text;
    bool is_scored = false;
};

/// Spells the parts of a conversation in one format.
class Spelling {
public:
    Spelling(const Tokenizer& tokenizer, ChatTemplate format);

    Tokens opening(const std::string& system);
    Tokens exchange(const Exchange& exchange);
    Tokens question(const std::string& message);
    /// A whole conversation to learn from. What the model would write is scored, and so is the token that ends it.
    std::vector<Piece> lesson(const Messages& messages);

private:
    void control(std::string_view name, bool is_scored = false);
    void text(std::string words, bool is_scored = false);
    void open(const std::string& system);
    void begin_turn(const std::string& role, const std::string& content);
    void end_turn(const std::string& role, bool is_scored = false);
    void turn(const std::string& role, std::string_view content, const std::string& preamble = {});
    Tokens take_tokens();

    const Tokenizer& tokenizer_;
    ChatTemplate format_;
    std::string default_system_, dates_;
    bool writes_beginning_;
    std::vector<Piece> pieces_;
};

/// To keep to `most_tokens`, the earliest exchanges go, and then the start of the message. The system prompt stays.
Prompt chat_prompt(const Tokenizer& tokenizer, const Dialogue& dialogue, const std::string& message,
                   size_t most_tokens);

/// A reply, taken apart at the end of its <think> block. One that is still thinking has no answer.
struct Thinking {
    std::string_view thoughts, answer;
};
Thinking split_thinking(std::string_view reply);

}  // namespace parrotlet
