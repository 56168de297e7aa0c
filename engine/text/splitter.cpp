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

Owned<pcre2_code> compile_pattern() {
    const std::string pattern = with_unicode_spaces(std::string(split_pattern));
    int error = 0;
    PCRE2_SIZE where = 0;
    Owned<pcre2_code> code(
        pcre2_compile(units_of(pattern), pattern.size(), PCRE2_UTF | PCRE2_ANCHORED, &error, &where, nullptr),
        pcre2_code_free);
    if (!code) fail("the tokenizer needs PCRE2 10.40 or later");
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
    return code;
}

}  // namespace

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

void for_each_piece(std::string_view text, const std::function<void(std::string_view)>& visit) {
    static const Owned<pcre2_code> code = compile_pattern();
    const Owned<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    const Owned<pcre2_match_context> limits(pcre2_match_context_create(nullptr), pcre2_match_context_free);
    pcre2_set_match_limit(limits.get(), std::numeric_limits<std::uint32_t>::max());  // A piece may be of any length.
    for (size_t start = 0; start < text.size();) {
        // The first match checks the whole text, which the others need not do again.
        const std::uint32_t options = start == 0 ? 0 : PCRE2_NO_UTF_CHECK;
        if (pcre2_match(code.get(), units_of(text), text.size(), start, options, match.get(), limits.get()) < 0) {
            fail("the text is not UTF-8");
        }
        const size_t end = pcre2_get_ovector_pointer(match.get())[1];
        visit(text.substr(start, end - start));
        start = end;
    }
}

}  // namespace parrotlet
