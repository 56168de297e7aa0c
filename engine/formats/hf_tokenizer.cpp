#include "engine/formats/hf_tokenizer.h"

#include <unicode/unistr.h>

#include <nlohmann/json.hpp>

#include "engine/error.h"
#include "engine/text/splitter.h"
#include "system/files.h"

namespace parrotlet {
namespace {

using nlohmann::json;

/// The format spells each byte as a visible character: itself if it is one, else the next free one from U+0100.
std::array<std::string, 256> byte_spellings() {
    std::array<std::string, 256> spellings;
    UChar32 next_free = 0x100;
    for (UChar32 byte = 0; byte < 256; ++byte) {
        const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        icu::UnicodeString(visible ? byte : next_free++).toUTF8String(spellings[byte]);
    }
    return spellings;
}

}  // namespace

void write_hf_tokenizer(const std::filesystem::path& path, const Tokenizer& tokenizer) {
    const auto bytes = byte_spellings();
    std::vector<std::string> names(bytes.begin(), bytes.end());
    json added = json::array();
    for (const std::string_view name : Tokenizer::control_names) {
        added.push_back({{"id", names.size()},
                         {"content", name},
                         {"special", true},
                         {"normalized", false},
                         {"single_word", false},
                         {"lstrip", false},
                         {"rstrip", false}});
        names.emplace_back(name);
    }
    json merges = json::array();
    for (const auto& [left, right] : tokenizer.merges()) {
        merges.push_back(json::array({names[left], names[right]}));
        names.push_back(names[left] + names[right]);
    }
    json vocabulary;
    for (size_t id = 0; id < names.size(); ++id) vocabulary[names[id]] = id;

    const json byte_level{
        {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", false}, {"use_regex", false}};
    const json split{
        {"type", "Split"}, {"pattern", {{"Regex", split_pattern}}}, {"behavior", "Isolated"}, {"invert", false}};
    const json file{{"version", "1.0"},
                    {"added_tokens", added},
                    {"pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", json::array({split, byte_level})}}},
                    {"decoder", byte_level},
                    {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", merges}}}};
    system::write_durably(path, {system::bytes_of(file.dump())});
}

Tokenizer read_hf_tokenizer(const std::filesystem::path& path) {
    const system::MappedFile file(path);
    try {
        const json model = json::parse(file.text()).at("model");
        const auto id_of = [&](const std::string& name) { return model.at("vocab").at(name).get<Token>(); };
        Tokenizer tokenizer;
        for (const auto& [left, right] : model.at("merges").get<std::vector<std::pair<std::string, std::string>>>()) {
            if (tokenizer.add({id_of(left), id_of(right)}) != id_of(left + right)) fail("its merges are out of order");
        }
        return tokenizer;
    } catch (const std::exception& error) {
        fail("{} is damaged: {}", path.string(), error.what());
    }
}

}  // namespace parrotlet
