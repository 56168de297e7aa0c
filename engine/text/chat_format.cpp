#include "engine/text/chat_format.h"

#include <fmt/chrono.h>

#include <ctime>
#include <regex>

#include "engine/error.h"
#include "engine/text/text_file.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

/// A token carries the space before its word, so a model has hardly ever seen a space on its own.
std::string without_trailing_spaces(const std::string& text) {
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

/// Whether the template puts the model's first token before the turns.
bool writes_beginning(const Vocabulary& vocabulary) {
    if (!vocabulary.beginning) return false;
    const std::string opening = vocabulary.chat_template.substr(0, vocabulary.chat_template.find("<|im_start|>"));
    return contains(opening, "bos_token") || contains(opening, vocabulary.entries[*vocabulary.beginning].text);
}

/// The control tokens that a format needs. The last ends a reply.
std::vector<std::string_view> controls_of(ChatTemplate format) {
    if (format == ChatTemplate::chatml) return {"<|im_start|>", "<|im_end|>"};
    if (format == ChatTemplate::llama3)
        return {"<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"};
    if (format == ChatTemplate::genai) {
        return {"<bos>",        "<|system_start|>",    "<|system_end|>",   "<|user_start|>",
                "<|user_end|>", "<|assistant_start|>", "<|assistant_end|>"};
    }
    return {};
}

std::string today() {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    localtime_r(&now, &local);
    return fmt::format("{:%d %b %Y}", local);
}

/// Llama 3.1 and later open every conversation with two dates. Some templates fix today's.
std::string llama_dates(const std::string& source) {
    std::smatch cutoff, fixed;
    static const std::regex cutoff_line(R"(Cutting Knowledge Date: [\w ]{1,40})");
    static const std::regex fixed_date(R"(date_string = "([\w ]{1,40}))");
    if (!std::regex_search(source, cutoff, cutoff_line)) return {};
    const bool is_fixed = !contains(source, "strftime_now") && std::regex_search(source, fixed, fixed_date);
    return fmt::format("{}\nToday Date: {}\n\n", cutoff.str(), is_fixed ? fixed.str(1) : today());
}

/// How many exchanges to forget. It forgets a quarter more than it must, and as it would have at each turn on the way
/// here, so that the next turns start the same and find that in the cache.
size_t exchanges_to_forget(const std::vector<Tokens>& parts, size_t room) {
    size_t forgotten = 0;
    size_t tokens = 0;
    for (size_t index = 0; index < parts.size(); ++index) {
        tokens += parts[index].size();
        if (tokens <= room) continue;
        while (tokens > room / 4 * 3 && forgotten < index) tokens -= parts[forgotten++].size();
    }
    return forgotten;
}

}  // namespace

Spelling::Spelling(const Tokenizer& tokenizer, ChatTemplate format)
    : tokenizer_(tokenizer),
      format_(format),
      default_system_(format == ChatTemplate::chatml ? default_system_prompt(tokenizer.vocabulary()) : ""),
      dates_(format == ChatTemplate::llama3 ? llama_dates(tokenizer.vocabulary().chat_template) : ""),
      writes_beginning_(format == ChatTemplate::plain
                            ? tokenizer.vocabulary().adds_beginning
                            : format == ChatTemplate::chatml && writes_beginning(tokenizer.vocabulary())) {}

Tokens Spelling::opening(const std::string& system) {
    open(system);
    return take_tokens();
}

Tokens Spelling::exchange(const Exchange& exchange) {
    if (format_ == ChatTemplate::plain) {
        const std::string whole = without_trailing_spaces(exchange.message) + exchange.reply;
        text(whole.ends_with('\n') ? whole : whole + '\n');
    } else {
        turn("user", exchange.message);
        // A model that thinks is not shown its earlier thoughts.
        std::string_view reply = exchange.reply;
        if (const size_t end = reply.rfind("</think>");
            end != std::string_view::npos && contains(tokenizer_.vocabulary().chat_template, "</think>"))
            reply.remove_prefix(std::min(reply.find_first_not_of('\n', end + 8), reply.size()));
        turn("assistant", reply);
    }
    return take_tokens();
}

Tokens Spelling::question(const std::string& message) {
    if (format_ == ChatTemplate::plain) {
        text(without_trailing_spaces(message));
    } else {
        turn("user", message);
        begin_turn("assistant", "");
    }
    return take_tokens();
}

std::vector<Piece> Spelling::lesson(const Messages& messages) {
    const bool has_system = messages.front().role == "system";
    open(has_system ? messages.front().content : "");
    for (const Message& message : std::span(messages).subspan(has_system ? 1 : 0)) {
        if (format_ != ChatTemplate::plain && !message.is_scored()) {
            turn(message.role, message.content);
        } else if (format_ != ChatTemplate::plain) {
            // Apart, as they are when the model writes.
            begin_turn(message.role, "");
            text(format_ == ChatTemplate::llama3 ? std::string(trimmed(message.content)) : message.content, true);
            end_turn(message.role, true);
        } else if (message.is_scored()) {
            text('\n' + message.content, true);
            pieces_.push_back({.control = tokenizer_.end_of_document(), .is_scored = true});
        } else {
            text(without_trailing_spaces(message.content));
        }
    }
    while (!pieces_.empty() && !pieces_.back().is_scored) pieces_.pop_back();
    return std::exchange(pieces_, {});
}

void Spelling::control(std::string_view name, bool is_scored) {
    const Token token = tokenizer_.control(name).value();
    pieces_.push_back({.control = token, .is_scored = is_scored});
}

void Spelling::text(std::string words, bool is_scored) {
    pieces_.push_back({.text = std::move(words), .is_scored = is_scored});
}

void Spelling::open(const std::string& system) {
    if (writes_beginning_) pieces_.push_back({.control = tokenizer_.encode_prompt("").front()});
    if (format_ == ChatTemplate::llama3 || format_ == ChatTemplate::genai) control(controls_of(format_).front());
    const std::string& prompt = system.empty() ? default_system_ : system;
    if (format_ == ChatTemplate::plain) {
        text(prompt.empty() ? "" : prompt + '\n');
    } else if (!prompt.empty() || !dates_.empty()) {
        turn("system", prompt, dates_);
    }
}

void Spelling::begin_turn(const std::string& role, const std::string& content) {
    if (format_ == ChatTemplate::chatml) {
        control("<|im_start|>");
        text(role + '\n' + content);
    } else if (format_ == ChatTemplate::llama3) {
        control("<|start_header_id|>");
        text(role);
        control("<|end_header_id|>");
        text("\n\n" + content);
    } else {
        control("<|" + role + "_start|>");
        text(content);
    }
}

void Spelling::end_turn(const std::string& role, bool is_scored) {
    control(format_ == ChatTemplate::genai ? "<|" + role + "_end|>" : std::string(controls_of(format_).back()),
            is_scored);
    if (format_ == ChatTemplate::chatml) text("\n");
}

void Spelling::turn(const std::string& role, std::string_view content, const std::string& preamble) {
    begin_turn(role, preamble + std::string(format_ == ChatTemplate::llama3 ? trimmed(content) : content));
    end_turn(role);
}

Tokens Spelling::take_tokens() {
    Tokens tokens;
    for (const Piece& piece : std::exchange(pieces_, {}))
        std::ranges::copy(piece.control ? Tokens{*piece.control} : tokenizer_.encode(repair_utf8(piece.text)),
                          std::back_inserter(tokens));
    return tokens;
}

Tokenizer ready_to_converse(const Tokenizer& tokenizer) {
    const std::optional<ChatTemplate> format = template_of(tokenizer);
    if (!format)
        fail("the model's chat template is not one that Parrotlet knows, so it can be fine-tuned only on plain text");
    const std::optional<Token> end = tokenizer.control("<|im_end|>");
    if (format != ChatTemplate::plain || !end || !tokenizer.control("<|im_start|>")) return tokenizer;
    Vocabulary vocabulary = tokenizer.vocabulary();
    vocabulary.chat_template =
        "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + "
        "'<|im_end|>\\n' }}"
        "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";
    // Other programs stop at the first.
    std::erase(vocabulary.ends, *end);
    vocabulary.ends.insert(vocabulary.ends.begin(), *end);
    return Tokenizer(std::move(vocabulary));
}

/// A template that has one spells it out as a whole turn, with no Jinja inside.
std::string default_system_prompt(const Vocabulary& vocabulary) {
    static const std::regex start(R"(<\|im_start\|>system(\n|\\n))");
    static const std::regex jinja(R"(\{[{%]|[}%]\}|['"]\s?[+~])");
    const std::string& source = vocabulary.chat_template;
    for (std::sregex_iterator turn(source.begin(), source.end(), start); turn != std::sregex_iterator(); ++turn) {
        const auto first = static_cast<size_t>(turn->position() + turn->length());
        const size_t end = source.find("<|im_end|>", first);
        if (end == std::string::npos) break;
        const std::string text = source.substr(first, end - first);
        if (!std::regex_search(text, jinja))
            return std::regex_replace(std::regex_replace(text, std::regex(R"(\\n)"), "\n"), std::regex(R"(\\(['"]))"),
                                      "$1");
    }
    return {};
}

std::optional<ChatTemplate> template_of(const Tokenizer& tokenizer) {
    const std::string& source = tokenizer.vocabulary().chat_template;
    if (source.empty() || source == plain_template) return ChatTemplate::plain;
    const auto uses = [&](std::string_view name) { return contains(source, name) && tokenizer.control(name); };
    if (uses("<|im_start|>") && uses("<|im_end|>") && !contains(source, "<|im_sep|>")) return ChatTemplate::chatml;
    if (uses("<|start_header_id|>") && uses("<|eot_id|>")) return ChatTemplate::llama3;
    return source == genai_template ? std::optional(ChatTemplate::genai) : std::nullopt;
}

ChatTemplate resolve(ChatTemplate format, const Tokenizer& tokenizer) {
    const std::optional<ChatTemplate> chosen = format == ChatTemplate::own ? template_of(tokenizer) : format;
    if (!chosen) {
        const std::string& source = tokenizer.vocabulary().chat_template;
        static const std::regex marker(R"(<[|｜]?[\w▁]{2,30}[|｜]*>|\[[A-Z]{2,20}\]|### \w{2,20})");
        std::smatch found;
        fail(
            "the model's chat template, {}, is not one that Parrotlet knows; choose a template (--template): "
            "plain, chatml, llama3 or genai",
            std::regex_search(source, found, marker)
                ? "with " + found.str()
                : fmt::format("which begins \"{:.40}\"", repair_utf8(trimmed(source))));
    }
    for (const std::string_view name : controls_of(*chosen)) {
        if (!tokenizer.control(name))
            fail("the {} template needs the token {}, which this model lacks",
                 template_names.at(static_cast<size_t>(*chosen)), name);
    }
    return *chosen;
}

Prompt chat_prompt(const Tokenizer& tokenizer, const Dialogue& dialogue, const std::string& message,
                   size_t most_tokens) {
    const ChatTemplate format = resolve(dialogue.format, tokenizer);
    Spelling spelling(tokenizer, format);
    Prompt prompt{.tokens = spelling.opening(dialogue.system_prompt)};
    if (format != ChatTemplate::plain) prompt.further_ends = {tokenizer.control(controls_of(format).back()).value()};
    std::vector<Tokens> parts;
    for (const Exchange& exchange : dialogue.exchanges) parts.push_back(spelling.exchange(exchange));
    parts.push_back(spelling.question(message));
    if (prompt.tokens.size() > most_tokens / 8 * 7 && !dialogue.system_prompt.empty())
        fail("the system prompt has {} tokens, which leaves the model no room for a message; shorten it",
             prompt.tokens.size());

    size_t room = most_tokens - std::min(prompt.tokens.size(), most_tokens / 8 * 7);
    // Running text needs no whole turns, and its contexts are short.
    if (format != ChatTemplate::plain) prompt.forgotten = exchanges_to_forget(parts, room);
    Tokens backwards;
    size_t first = parts.size();
    while (first > prompt.forgotten && backwards.size() < room)
        std::ranges::reverse_copy(parts[--first], std::back_inserter(backwards));
    prompt.forgotten = std::min(first, dialogue.exchanges.size());
    prompt.cuts_message = parts.back().size() > room;
    if (prompt.cuts_message) {
        // What opens the turn stays.
        const Tokens empty = spelling.question("");
        prompt.tokens.insert(prompt.tokens.end(), empty.begin(), std::ranges::mismatch(empty, parts.back()).in1);
        room = std::max<size_t>(most_tokens - std::min(prompt.tokens.size(), most_tokens), 1);
    }
    backwards.resize(std::min(backwards.size(), room));

    std::ranges::reverse_copy(backwards, std::back_inserter(prompt.tokens));
    return prompt;
}

Thinking split_thinking(std::string_view reply) {
    constexpr std::string_view start = "<think>", end = "</think>";
    if (!trimmed(reply).starts_with(start)) return {.answer = reply};
    reply.remove_prefix(reply.find(start) + start.size());
    const size_t at = reply.find(end);
    return {.thoughts = trimmed(reply.substr(0, at)),
            .answer = at == std::string_view::npos ? "" : trimmed(reply.substr(at + end.size()))};
}

}  // namespace parrotlet
