#include "engine/text/chat_format.h"

#include <regex>

#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

/// A token carries the space before its word, so a model has hardly ever seen a space on its own.
std::string without_trailing_spaces(const std::string& text) {
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::string running_text(const std::string& system_prompt, const std::vector<Exchange>& earlier,
                         const std::string& message) {
    std::string text = system_prompt.empty() ? "" : system_prompt + '\n';
    for (const Exchange& exchange : earlier) {
        text += without_trailing_spaces(exchange.message) + exchange.reply;
        if (!text.ends_with('\n')) text += '\n';
    }
    return text + without_trailing_spaces(message);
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

}  // namespace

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

bool converses(const Tokenizer& tokenizer) {
    const std::string& source = tokenizer.vocabulary().chat_template;
    return contains(source, "<|im_start|>") && !contains(source, "<|im_sep|>") && tokenizer.control("<|im_start|>") &&
           tokenizer.control("<|im_end|>");
}

Tokens chat_prompt(const Tokenizer& tokenizer, const std::string& system_prompt, const std::vector<Exchange>& earlier,
                   const std::string& message) {
    if (!converses(tokenizer))
        return tokenizer.encode_prompt(repair_utf8(running_text(system_prompt, earlier, message)));

    Tokens tokens;
    if (writes_beginning(tokenizer.vocabulary())) tokens.push_back(*tokenizer.vocabulary().beginning);
    const auto add = [&](std::string_view control, const std::string& text) {
        tokens.push_back(*tokenizer.control(control));
        std::ranges::copy(tokenizer.encode(repair_utf8(text)), std::back_inserter(tokens));
    };
    const auto add_turn = [&](const std::string& role, const std::string& text) {
        add("<|im_start|>", role + '\n' + text);
        add("<|im_end|>", "\n");
    };
    const std::string system = system_prompt.empty() ? default_system_prompt(tokenizer.vocabulary()) : system_prompt;
    if (!system.empty()) add_turn("system", system);
    for (const Exchange& exchange : earlier) {
        add_turn("user", exchange.message);
        add_turn("assistant", exchange.reply);
    }
    add_turn("user", message);
    add("<|im_start|>", "assistant\n");
    return tokens;
}

}  // namespace parrotlet
