#include "engine/text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <limits>
#include <memory>
#include <string>

#include "engine/error.h"

namespace parrotlet {
namespace {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

PCRE2_SPTR units_of(std::string_view text) {
    return reinterpret_cast<PCRE2_SPTR>(text.data());
}

/// PCRE2's \s takes in U+180E, which Unicode's white space, and so every other tokenizer, leaves out.
std::string with_unicode_spaces(std::string pattern) {
    for (size_t at = pattern.find('\\'); at != std::string::npos; at = pattern.find('\\', at + 2)) {
        if (pattern[at + 1] == 's') pattern.replace(at, 2, R"(\p{White_Space})");
        if (pattern[at + 1] == 'S') pattern.replace(at, 2, R"(\P{White_Space})");
    }
    return pattern;
}

bool starts_with_white_space(std::string_view text) {
    return u_isUWhiteSpace(icu::UnicodeString::fromUTF8(text.substr(0, 4)).char32At(0)) != 0;
}

}  // namespace

struct Splitter::Pattern {
    explicit Pattern(const std::string& source)
        : is_known(source == split_pattern || source == gpt2_pattern || source == llama3_pattern) {
        const std::string pattern = with_unicode_spaces(source);
        int error = 0;
        PCRE2_SIZE where = 0;
        code.reset(pcre2_compile(units_of(pattern), pattern.size(),
                                 PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C | (is_known ? PCRE2_ANCHORED : 0),
                                 &error, &where, nullptr));
        if (!code) fail("its pattern for splitting text is not supported: {:.200}", source);
        pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
    }

    bool is_known;  ///< To match every character, and in linear time.
    Owned<pcre2_code> code{nullptr, pcre2_code_free};
};

Splitter::Splitter(const std::vector<std::string>& patterns) {
    if (patterns.size() > 16) fail("it splits text in more than 16 stages");
    for (const std::string& pattern : patterns) patterns_.push_back(std::make_shared<Pattern>(pattern));
}

/// A piece always ends with the last line break in a stretch of white space.
size_t piece_boundary_after(std::string_view text, size_t offset) {
    for (size_t at = text.find('\n', offset); at != std::string_view::npos; at = text.find('\n', at + 1)) {
        const size_t visible = text.find_first_not_of(" \t\r\n", at);
        if (visible == std::string_view::npos) break;
        at = text.rfind('\n', visible);
        if (!starts_with_white_space(text.substr(visible)) &&
            text.substr(at, visible - at).find('\r') == std::string_view::npos)
            return at + 1;
    }
    return text.size();
}

// NOLINTNEXTLINE(misc-no-recursion): once for each pattern
void Splitter::split(std::string_view text, size_t stage, const Visit& visit) const {
    if (stage == patterns_.size()) {
        visit(text);
        return;
    }
    const Pattern& pattern = *patterns_[stage];
    const Owned<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    const Owned<pcre2_match_context> limits(pcre2_match_context_create(nullptr), pcre2_match_context_free);
    // A piece may be of any length, but a pattern from a file might take for ever.
    if (pattern.is_known) pcre2_set_match_limit(limits.get(), std::numeric_limits<std::uint32_t>::max());
    for (size_t start = 0; start < text.size();) {
        // The first match checks the whole text, which the others need not do again.
        const std::uint32_t options = PCRE2_NOTEMPTY | (start == 0 && stage == 0 ? 0 : PCRE2_NO_UTF_CHECK);
        const int result =
            pcre2_match(pattern.code.get(), units_of(text), text.size(), start, options, match.get(), limits.get());
        if (result == PCRE2_ERROR_NOMATCH) {
            split(text.substr(start), stage + 1, visit);
            return;
        }
        if (result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21) fail("the text is not UTF-8");
        const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());
        if (result < 0 || found[0] < start || found[1] <= found[0])
            fail("the tokenizer's pattern cannot split this text");
        if (found[0] > start) split(text.substr(start, found[0] - start), stage + 1, visit);
        split(text.substr(found[0], found[1] - found[0]), stage + 1, visit);
        start = found[1];
    }
}

}  // namespace parrotlet
