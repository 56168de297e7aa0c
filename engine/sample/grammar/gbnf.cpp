// Reads GBNF: rules of the form name ::= alternatives, over "literals", [classes], any character, groups and repeats.
#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "engine/error.h"
#include "engine/sample/grammar/builder.h"

namespace parrotlet {
namespace {

using Sequence = Grammar::Sequence;

constexpr size_t most_bytes = 1 << 20;
constexpr size_t most_symbols = 1 << 21;
constexpr size_t most_repeats = 100'000;
constexpr size_t deepest_group = 100;

class Parser {
public:
    explicit Parser(std::string_view text) : text_(text) {}

    Grammar parse() {
        named("root");
        take("\uFEFF");
        for (skip_space(); at_ < text_.size(); skip_space()) read_rule();
        if (!names_.at("root").is_defined) fail("the grammar has no rule called root");
        for (const auto& [name, rule] : names_) {
            if (!rule.is_defined) refuse(rule.place, fmt::format("there is no rule called {}", name));
        }
        const std::optional<std::uint32_t> recursive = builder_.left_recursive_rule();
        for (const auto& [name, rule] : names_) {
            if (rule.symbol.index == recursive)
                refuse(rule.place,
                       fmt::format("{} is left-recursive: it can start with itself; use * or + instead", name));
        }
        return builder_.finish();
    }

private:
    struct Named {
        Grammar::Symbol symbol;
        size_t place;  ///< Of its definition, or until then of its first use.
        bool is_defined = false;
    };

    [[noreturn]] void refuse(size_t place, const std::string& cause) const {
        const std::string_view before = text_.substr(0, place);
        const std::string_view line = before.substr(before.rfind('\n') + 1);
        fail("the grammar has a fault at line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
             std::ranges::count_if(line, [](char byte) { return !U8_IS_TRAIL(byte); }) + 1, cause);
    }

    bool take(std::string_view word) {
        const bool is_next = text_.substr(at_).starts_with(word);
        if (is_next) at_ += word.size();
        return is_next;
    }
    void expect(std::string_view word) {
        skip_space();
        if (!take(word)) refuse(at_, fmt::format("expected {}", word));
    }
    std::string_view take_all(std::string_view characters) {
        const size_t start = std::exchange(at_, std::min(text_.find_first_not_of(characters, at_), text_.size()));
        return text_.substr(start, at_ - start);
    }
    void skip_space() {
        for (take_all(" \t\r\n"); take("#"); take_all(" \t\r\n"))
            at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    }
    std::string_view take_name() {
        return take_all("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    }

    Named& named(std::string_view name) {
        const auto known = names_.find(name);
        if (known != names_.end()) return known->second;
        return names_[name] = {.symbol = builder_.add({}), .place = at_ - std::min(at_, name.size())};
    }

    void read_rule() {
        const size_t start = at_;
        const std::string_view name = take_name();
        if (name.empty()) refuse(at_, "expected the name of a rule");
        Named& rule = named(name);
        if (std::exchange(rule.is_defined, true)) refuse(start, fmt::format("{} is defined twice", name));
        rule.place = start;
        expect("::=");
        builder_.define(rule.symbol, read_alternatives(0));
    }

    [[nodiscard]] bool is_at_end_of_sequence() {
        skip_space();
        const size_t start = at_;
        const bool has_name = !take_name().empty();
        skip_space();
        const bool ends = has_name ? take("::=") : at_ == text_.size() || take("|") || take(")");
        at_ = start;
        return ends;
    }

    // NOLINTBEGIN(misc-no-recursion): no deeper than `deepest_group`
    Grammar::Rule read_alternatives(size_t depth) {
        if (depth > deepest_group) refuse(at_, fmt::format("groups are nested more than {} deep", deepest_group));
        Grammar::Rule rule;
        do {
            Sequence& sequence = rule.emplace_back();
            while (!is_at_end_of_sequence())
                std::ranges::copy(with_repeats(read_item(depth)), std::back_inserter(sequence));
        } while (take("|"));
        return rule;
    }

    Sequence read_item(size_t depth) {
        const size_t start = at_;
        if (take("\"")) {
            Sequence literal;
            while (!take("\""))
                std::ranges::copy(builder_.character(read_character(start)), std::back_inserter(literal));
            return literal;
        }
        if (take("(")) {
            const Grammar::Symbol group = builder_.add(read_alternatives(depth + 1));
            if (!take(")")) refuse(start, "this ( is never closed");
            return {group};
        }
        if (take("[")) return read_class(start);
        if (take(".")) return one_of({}, true, start);
        if (take("<") || take("!<")) refuse(start, "matching a token by its name or id is not supported");
        const std::string_view name = take_name();
        if (name.empty()) refuse(start, "expected a \"literal\", a [class], a (group) or the name of a rule");
        return {named(name).symbol};
    }
    // NOLINTEND(misc-no-recursion)

    Sequence read_class(size_t start) {
        const bool negated = take("^");
        std::vector<CharacterRange> ranges;
        while (!take("]")) {
            const size_t place = at_;
            const char32_t first = read_character(start);
            const char32_t last = !text_.substr(at_).starts_with("-]") && take("-") ? read_character(start) : first;
            if (last < first) refuse(place, "this range runs backwards");
            ranges.emplace_back(first, last);
        }
        return one_of(std::move(ranges), negated, start);
    }

    Sequence one_of(std::vector<CharacterRange> ranges, bool negated, size_t place) {
        const std::optional<Grammar::Symbol> symbol = builder_.one_of(std::move(ranges), negated);
        if (!symbol) refuse(place, "this class has no character");
        return {*symbol};
    }

    char32_t read_character(size_t opening) {
        if (at_ == text_.size()) refuse(opening, fmt::format("this {} is never closed", text_[opening]));
        const size_t start = at_;
        const bool is_escaped = take("\\");
        if (is_escaped) {
            for (const auto& [letter, code] : {std::pair("n", '\n'), {"r", '\r'}, {"t", '\t'}}) {
                if (take(letter)) return code;
            }
            for (const auto& [letter, digits] : {std::pair("x", 2U), {"u", 4U}, {"U", 8U}}) {
                if (take(letter)) return read_code(digits, start);
            }
            if (at_ == text_.size() || std::ispunct(static_cast<unsigned char>(text_[at_])) == 0)
                refuse(start, "there is no such escape");
        }
        UChar32 code = 0;
        U8_NEXT(text_, at_, text_.size(), code);  // NOLINT(bugprone-inc-dec-in-conditions): ICU's macro
        if (code < 0) refuse(start, "this is not UTF-8");
        return static_cast<char32_t>(code);
    }

    char32_t read_code(size_t digits, size_t start) {
        const std::string_view number = text_.substr(at_, digits);
        std::uint32_t code = 0;
        const char* end = std::from_chars(number.begin(), number.end(), code, 16).ptr;
        if (std::cmp_not_equal(end - number.begin(), digits) || code > last_character || U_IS_SURROGATE(code))
            refuse(start, fmt::format("expected a character's number in {} hexadecimal digits", digits));
        at_ += digits;
        return code;
    }

    std::optional<size_t> read_count() {
        skip_space();
        const size_t start = at_;
        const std::string_view digits = take_all("0123456789");
        skip_space();
        if (digits.empty()) return {};
        size_t count = most_repeats + 1;
        std::from_chars(digits.begin(), digits.end(), count);
        if (count > most_repeats) refuse(start, fmt::format("at most {} repeats are supported", most_repeats));
        return count;
    }

    Sequence with_repeats(Sequence item) {
        for (skip_space();; skip_space()) {
            const size_t start = at_;
            if (builder_.size() > most_symbols) refuse(start, "its repeats make it too large");
            if (take("*") || take("+")) {
                item = builder_.repeat(std::move(item), text_[start] == '+' ? 1 : 0, {});
            } else if (take("?")) {
                item = builder_.repeat(std::move(item), 0, 1);
            } else if (take("{")) {
                const std::optional<size_t> least = read_count();
                const std::optional<size_t> most = take(",") ? read_count() : least;
                expect("}");
                if (!least || most.value_or(*least) < *least)
                    refuse(start, "expected {least}, {least,} or {least,most}");
                item = builder_.repeat(std::move(item), *least, most);
            } else {
                return item;
            }
        }
    }

    std::string_view text_;
    size_t at_ = 0;
    GrammarBuilder builder_;
    std::map<std::string_view, Named> names_;
};

}  // namespace

Grammar parse_gbnf(std::string_view text) {
    if (text.size() > most_bytes) fail("the grammar is longer than 1 MB");
    return Parser(text).parse();
}

}  // namespace parrotlet
