#include "engine/text/stories.h"

#include <fmt/core.h>

#include <cctype>
#include <map>
#include <sstream>

#include "engine/random.h"

namespace parrotlet {
namespace {

using Grammar = std::map<std::string, std::vector<std::string>>;

std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
    return parts;
}

Grammar read_grammar() {
    const std::string source =
#include "resources/stories.inc"
        ;
    Grammar grammar;
    std::string rule;
    for (const std::string& line : split(source, '\n')) {
        if (line.starts_with('[')) {
            rule = line.substr(1, line.size() - 2);
        } else if (!line.empty() && !line.starts_with('#')) {
            for (const std::string& choice : split(line, '|')) grammar[rule].push_back(choice);
        }
    }
    return grammar;
}

class Storyteller {
public:
    Storyteller(const Grammar& grammar, Random random) : grammar_(grammar), random_(random) {}

    std::string expand(const std::string& pattern) {  // NOLINT(misc-no-recursion): as deep as the grammar
        std::string text;
        for (size_t at = 0; at < pattern.size(); ++at) {
            if (pattern[at] != '{') {
                text += pattern[at] == '~' ? '\n' : pattern[at];
                continue;
            }
            const size_t close = pattern.find('}', at);
            std::vector<std::string> reference = split(pattern.substr(at + 1, close - at - 1), '.');
            std::string& rule = reference.front();
            const bool capitalised = std::isupper(rule.front()) != 0;
            rule.front() = static_cast<char>(std::tolower(rule.front()));
            std::string words =
                expand(split(choose(rule), '/').at(reference.size() > 1 ? std::stoul(reference[1]) : 0));
            if (capitalised) words.front() = static_cast<char>(std::toupper(words.front()));
            text += words;
            at = close;
        }
        return text;
    }

private:
    std::string choose(const std::string& rule) {
        const std::vector<std::string>& choices = grammar_.at(rule);
        const std::string& choice = choices[random_.below(choices.size())];
        return rule.ends_with('*') ? remembered_.try_emplace(rule, choice).first->second : choice;
    }

    const Grammar& grammar_;
    Random random_;
    std::map<std::string, std::string> remembered_;
};

std::string with_numbers(std::string sum, size_t first, size_t second) {
    for (const size_t number : {first, second}) sum.replace(sum.find('%'), 1, std::to_string(number));
    return sum;
}

}  // namespace

std::vector<std::string> write_stories(size_t count, std::uint64_t seed) {
    const Grammar grammar = read_grammar();
    std::vector<std::string> stories;
    stories.reserve(count);
    for (size_t index = 0; index < count; ++index) {
        stories.push_back(Storyteller(grammar, Random(seed, Purpose::stories, index)).expand("{story}~"));
    }
    return stories;
}

std::vector<Messages> write_conversations(size_t count, std::uint64_t seed) {
    const Grammar grammar = read_grammar();
    std::vector<Messages> conversations;
    for (size_t index = 0; index < count; ++index) {
        Random random(seed, Purpose::conversations, index);
        Storyteller teller(grammar, Random(seed, Purpose::stories, index));
        const double kind = random.uniform();
        std::vector<std::string> turns;
        if (kind < 0.02) {
            turns = {teller.expand("{greeting}"),
                     "Hello! Give me a sum up to 20 + 20, or a short tale and a question about it."};
        } else if (kind < 0.6) {
            const size_t first = random.below(21), second = random.below(21);
            turns = {with_numbers(teller.expand("{sum}"), first, second),
                     fmt::format("{} + {} = {}", first, second, first + second)};
        } else {
            turns = split(teller.expand("{quiz}"), '^');
        }
        conversations.push_back({{"user", turns.at(0)}, {"assistant", turns.at(1)}});
    }
    return conversations;
}

std::string general_text() {
    return
#include "resources/general.inc"
        ;
}

}  // namespace parrotlet
