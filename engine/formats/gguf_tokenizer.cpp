#include "engine/formats/gguf_tokenizer.h"

#include "engine/formats/byte_spelling.h"
#include "engine/formats/reading.h"
#include "engine/text/chat_format.h"

namespace parrotlet {
namespace {

using nlohmann::json;
using Kind = Vocabulary::Kind;

/// GGUF holds no pattern, only the name of one that llama.cpp has.
struct NamedSplitter {
    std::string name;
    std::vector<std::string> patterns;
    bool is_llama3 = false;  ///< It takes whole pieces, and by default adds a beginning.
};

const std::vector<NamedSplitter>& splitters() {
    using std::string;
    static const std::vector<NamedSplitter> all{{"qwen2", {string(split_pattern)}},
                                                {"gpt-2", {string(gpt2_pattern)}},
                                                {"smollm", {string(digit_pattern), string(gpt2_pattern)}},
                                                {"llama-bpe", {string(llama3_pattern)}, true},
                                                {"llama3", {string(llama3_pattern)}, true},
                                                {"deepseek-r1-qwen", {string(split_pattern)}}};
    return all;
}

/// By GGUF's numbers, from one: normal, unknown, control, user-defined, unused.
constexpr std::array kinds{Kind::normal, Kind::control, Kind::control, Kind::added, Kind::unused};

std::int32_t number_of(Kind kind) {
    return kind == Kind::control ? 3 : static_cast<std::int32_t>(std::ranges::find(kinds, kind) - kinds.begin()) + 1;
}

/// A file has keys for three ends at most, and llama.cpp knows the others by their names.
void add_named_ends(Vocabulary& vocabulary, const std::unordered_map<std::string, Token>& ids) {
    for (const char* name : {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>"}) {
        const auto found = ids.find(name);
        if (found != ids.end() && vocabulary.entries[found->second].kind == Kind::control &&
            std::ranges::count(vocabulary.ends, found->second) == 0)
            vocabulary.ends.push_back(found->second);
    }
}

}  // namespace

Vocabulary read_gguf_tokenizer(const json& values) {
    const auto key = [](const std::string& name) { return "tokenizer.ggml." + name; };
    if (values.value(key("model"), "none") != "gpt2") {
        fail(R"(its "{}" is "{:.40}", and only byte-level BPE, called "gpt2", is supported)", key("model"),
             values.value(key("model"), "none"));
    }
    const std::string splitter_name = values.value(key("pre"), "default");
    const auto splitter = std::ranges::find(splitters(), splitter_name, &NamedSplitter::name);
    if (splitter == splitters().end())
        fail(R"(its "{}" is "{:.40}", a way of splitting text that is not supported)", key("pre"), splitter_name);
    for (const char* option : {"add_eos_token", "add_space_prefix"}) require(values, key(option), {false});

    Vocabulary vocabulary{.patterns = splitter->patterns,
                          .takes_whole_pieces = splitter->is_llama3,
                          .chat_template = values.value("tokenizer.chat_template", "")};
    const json& names = values.at(key("tokens"));
    std::unordered_map<std::string, Token> ids(names.size());
    for (size_t id = 0; id < names.size(); ++id) {
        const size_t number = has(values, key("token_type")) ? count_in(values[key("token_type")].at(id)) : 1;
        if (number < 1 || number > kinds.size()) fail("it has a token of the type {}, which is not supported", number);
        const Kind kind = kinds.at(number - 1);
        const auto& name = names.at(id).get_ref<const std::string&>();
        vocabulary.entries.push_back({.text = kind == Kind::normal ? bytes_spelt(name) : name, .kind = kind});
        ids.emplace(name, id);
    }
    vocabulary.merges = parse_merges(values.at(key("merges")), ids);
    if (has(values, key("bos_token_id"))) vocabulary.beginning = count_in<Token>(values[key("bos_token_id")]);
    vocabulary.adds_beginning = values.value(key("add_bos_token"), splitter->is_llama3);
    for (const char* role : {"eos_token_id", "eot_token_id", "eom_token_id"}) {
        if (has(values, key(role))) vocabulary.ends.push_back(count_in<Token>(values[key(role)]));
    }
    add_named_ends(vocabulary, ids);
    return vocabulary;
}

GgufValues gguf_tokenizer_values(const Vocabulary& vocabulary) {
    const auto splitter = std::ranges::find_if(splitters(), [&](const NamedSplitter& each) {
        return each.patterns == vocabulary.patterns && each.is_llama3 == vocabulary.takes_whole_pieces;
    });
    if (splitter == splitters().end())
        fail("GGUF cannot hold this model: llama.cpp has no splitter like its tokenizer's. Export it for transformers");
    if (vocabulary.ends.empty())
        fail("GGUF cannot hold this model: it names no token that ends a text, and llama.cpp would make one up");

    const std::vector<std::string> names = spellings_of(vocabulary);
    std::vector<std::int32_t> types;
    for (const Vocabulary::Entry& entry : vocabulary.entries) types.push_back(number_of(entry.kind));
    std::vector<std::string> merges;
    for (const auto& [left, right] : vocabulary.merges) merges.push_back(names[left] + ' ' + names[right]);
    const auto id = [](Token token) { return static_cast<std::uint32_t>(token); };
    GgufValues values{{"tokenizer.ggml.model", std::string("gpt2")},
                      {"tokenizer.ggml.pre", splitter->name},
                      {"tokenizer.ggml.tokens", names},
                      {"tokenizer.ggml.token_type", types},
                      {"tokenizer.ggml.merges", merges},
                      {"tokenizer.ggml.bos_token_id", id(vocabulary.beginning.value_or(vocabulary.ends.front()))},
                      {"tokenizer.ggml.eos_token_id", id(vocabulary.ends.front())},
                      {"tokenizer.ggml.add_bos_token", vocabulary.adds_beginning},
                      {"tokenizer.chat_template", template_to_export(vocabulary)}};
    if (vocabulary.ends.size() > 1) values["tokenizer.ggml.eot_token_id"] = id(vocabulary.ends[1]);
    if (vocabulary.ends.size() > 2) values["tokenizer.ggml.eom_token_id"] = id(vocabulary.ends[2]);
    return values;
}

}  // namespace parrotlet
