#include "engine/formats/hf_tokenizer.h"

#include "engine/formats/byte_spelling.h"
#include "engine/formats/reading.h"
#include "engine/model/config.h"
#include "engine/text/splitter.h"

namespace parrotlet {
namespace {

using nlohmann::json;
using Kind = Vocabulary::Kind;

/// A stage of the file is null, one step, or a Sequence of steps.
json steps_of(const json& file, const char* stage, const char* list) {
    if (!has(file, stage)) return json::array();
    return file[stage].at("type") == "Sequence" ? file[stage].at(list) : json::array({file[stage]});
}

[[noreturn]] void refuse(const char* stage, const json& step) {
    fail("the {} {} is not supported", stage, step.at("type").dump());
}

std::vector<std::string> read_patterns(const json& file) {
    std::vector<std::string> patterns;
    bool is_byte_level = false;
    for (const json& step : steps_of(file, "pre_tokenizer", "pretokenizers")) {
        if (is_byte_level) fail("a pre_tokenizer after ByteLevel is not supported");
        if (step.at("type") == "ByteLevel") {
            require(step, "add_prefix_space", {false});
            if (step.value("use_regex", true)) patterns.emplace_back(gpt2_pattern);
            is_byte_level = true;
        } else if (step["type"] == "Digits") {
            patterns.push_back(std::string(digit_pattern) + (step.value("individual_digits", false) ? "" : "+"));
        } else if (step["type"] == "Split" && has(step.at("pattern"), "Regex")) {
            require(step, "behavior", {"Isolated"});
            require(step, "invert", {false});
            patterns.push_back(step["pattern"]["Regex"]);
        } else {
            refuse("pre_tokenizer", step);
        }
    }
    if (!is_byte_level) fail("only byte-level BPE is supported, and its pre_tokenizer has no ByteLevel");
    return patterns;
}

/// Of all that a post-processor can add to a text, we know one token in front.
void read_beginning(const json& file, Vocabulary& vocabulary) {
    for (const json& step : steps_of(file, "post_processor", "processors")) {
        if (step.at("type") == "ByteLevel") continue;
        if (step["type"] != "TemplateProcessing") refuse("post_processor", step);
        const json& items = step.at("single");
        if (items.size() == 1) continue;
        if (items.size() != 2 || !has(items.at(0), "SpecialToken"))
            fail("a post_processor that adds a token after the text is not supported");
        vocabulary.beginning = count_in<Token>(
            step.at("special_tokens").at(items[0]["SpecialToken"].at("id").get<std::string>()).at("ids").at(0));
        vocabulary.adds_beginning = true;
    }
}

Vocabulary parse_tokenizer(const json& file) {
    const json& model = file.at("model");
    require(model, "type", {"BPE"});
    require(model, "byte_fallback", {false});
    require(model, "dropout", {0});
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) require(model, affix, {""});
    Vocabulary vocabulary{.patterns = read_patterns(file), .takes_whole_pieces = model.value("ignore_merges", false)};
    for (const json& step : steps_of(file, "normalizer", "normalizers")) {
        if (step.at("type") != "NFC") refuse("normalizer", step);
        vocabulary.normalises = true;
    }
    read_beginning(file, vocabulary);

    const auto entry_for = [&](const json& number) -> Vocabulary::Entry& {
        const size_t id = count_in<Token>(number);
        check_size("vocabulary", id + 1, most_tokens);
        vocabulary.entries.resize(std::max(vocabulary.entries.size(), id + 1), {.kind = Kind::unused});
        return vocabulary.entries[id];
    };
    for (const json& token : file.value("added_tokens", json::array())) {
        const bool is_special = token.value("special", false);
        for (const char* option : {"lstrip", "rstrip", "single_word"}) {
            if (!is_special) require(token, option, {false});
        }
        entry_for(token.at("id")) = {.text = token.at("content"),
                                     .kind = is_special ? Kind::control : Kind::added,
                                     .strips_left = token.value("lstrip", false),
                                     .strips_right = token.value("rstrip", false)};
    }
    std::unordered_map<std::string, Token> ids(model.at("vocab").size());
    for (const auto& [name, id] : model["vocab"].items()) {
        if (Vocabulary::Entry& entry = entry_for(id); entry.kind == Kind::unused) entry = {.text = bytes_spelt(name)};
        ids.emplace(name, id);
    }
    vocabulary.merges = parse_merges(model.at("merges"), ids);
    if (has(model, "unk_token") && ids.contains(model["unk_token"])) {
        require(model, "fuse_unk", {false});
        vocabulary.unknown = ids[model["unk_token"]];
    }
    return vocabulary;
}

json post_processor_for(const std::string& name, Token id) {
    const json beginning{{"SpecialToken", {{"id", name}, {"type_id", 0}}}};
    const auto text = [](const char* letter) { return json{{"Sequence", {{"id", letter}, {"type_id", 0}}}}; };
    return {{"type", "TemplateProcessing"},
            {"single", json::array({beginning, text("A")})},
            {"pair", json::array({beginning, text("A"), beginning, text("B")})},
            {"special_tokens",
             json::object({{name, {{"id", name}, {"ids", json::array({id})}, {"tokens", json::array({name})}}}})}};
}

}  // namespace

void write_hf_tokenizer(const std::filesystem::path& path, const Vocabulary& vocabulary) {
    const std::vector<std::string> names = spellings_of(vocabulary);
    json ids = json::object();
    json added = json::array();
    for (size_t id = 0; id < names.size(); ++id) {
        const Kind kind = vocabulary.entries[id].kind;
        if (kind != Kind::unused) ids[names[id]] = id;
        if (kind != Kind::control && kind != Kind::added) continue;
        added.push_back({{"id", id},
                         {"content", names[id]},
                         {"special", kind == Kind::control},
                         {"normalized", false},
                         {"single_word", false},
                         {"lstrip", vocabulary.entries[id].strips_left},
                         {"rstrip", vocabulary.entries[id].strips_right}});
    }
    json merges = json::array();
    for (const auto& [left, right] : vocabulary.merges) merges.push_back(json::array({names[left], names[right]}));

    const json byte_level{
        {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", false}, {"use_regex", false}};
    json steps = json::array();
    for (const std::string& pattern : vocabulary.patterns)
        steps.push_back(
            {{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}, {"invert", false}});
    steps.push_back(byte_level);
    json file{
        {"version", "1.0"},
        {"added_tokens", added},
        {"pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", steps}}},
        {"decoder", byte_level},
        {"model",
         {{"type", "BPE"}, {"ignore_merges", vocabulary.takes_whole_pieces}, {"vocab", ids}, {"merges", merges}}}};
    if (vocabulary.unknown) file["model"]["unk_token"] = names[*vocabulary.unknown];
    if (vocabulary.normalises) file["normalizer"] = {{"type", "NFC"}};
    if (vocabulary.adds_beginning)
        file["post_processor"] = post_processor_for(names[*vocabulary.beginning], *vocabulary.beginning);
    system::write_durably(path, {system::bytes_of(file.dump())});
}

Vocabulary read_hf_tokenizer(const std::filesystem::path& path) {
    return read_file(path, [](const system::MappedFile& file) { return parse_tokenizer(parse_object(file.text())); });
}

}  // namespace parrotlet
