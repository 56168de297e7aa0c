#include "engine/formats/byte_spelling.h"

#include <unicode/unistr.h>

#include <nlohmann/json.hpp>

#include "engine/error.h"

namespace parrotlet {
namespace {

/// A byte is spelt as itself if that is visible, and else as the next free character from U+0100.
struct Alphabet {
    Alphabet() {
        UChar32 next_free = 0x100;
        for (UChar32 byte = 0; byte < 256; ++byte) {
            const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
            const UChar32 letter = visible ? byte : next_free++;
            icu::UnicodeString(letter).toUTF8String(letters[byte]);
            bytes[letter] = static_cast<char>(byte);
        }
    }
    std::array<std::string, 256> letters;
    std::array<std::optional<char>, 512> bytes;
};

const Alphabet& alphabet() {
    static const Alphabet one;
    return one;
}

}  // namespace

std::vector<std::string> spellings_of(const Vocabulary& vocabulary) {
    std::vector<std::string> names;
    for (const Vocabulary::Entry& entry : vocabulary.entries) {
        std::string name = entry.kind == Vocabulary::Kind::unused ? fmt::format("[PAD{}]", names.size()) : entry.text;
        if (entry.kind == Vocabulary::Kind::normal) {
            name.clear();
            for (const unsigned char byte : entry.text) name += alphabet().letters[byte];
        }
        names.push_back(std::move(name));
    }
    return names;
}

std::string bytes_spelt(std::string_view name) {
    std::string bytes;
    const icu::UnicodeString letters = icu::UnicodeString::fromUTF8(name);
    for (const char16_t letter : std::u16string_view(letters.getBuffer(), static_cast<size_t>(letters.length()))) {
        if (letter >= alphabet().bytes.size() || !alphabet().bytes[letter])
            fail("its vocabulary is not byte-level: it has the token \"{:.40}\"", name);
        bytes += *alphabet().bytes[letter];
    }
    return bytes;
}

std::vector<Merge> parse_merges(const nlohmann::json& list, const std::unordered_map<std::string, Token>& ids) {
    const auto id_of = [&](const std::string& name) {
        const auto found = ids.find(name);
        if (found == ids.end()) fail("a merge has \"{:.40}\", which is not in its vocabulary", name);
        return found->second;
    };
    std::vector<Merge> merges;
    for (const nlohmann::json& merge : list) {
        if (merge.is_array()) {
            merges.emplace_back(id_of(merge.at(0)), id_of(merge.at(1)));
        } else {
            const auto& both = merge.get_ref<const std::string&>();
            const size_t space = both.find(' ');
            merges.emplace_back(id_of(both.substr(0, space)), id_of(both.substr(space + 1)));
        }
    }
    return merges;
}

}  // namespace parrotlet
