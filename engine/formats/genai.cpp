#include "engine/formats/genai.h"

#include <regex>

#include "engine/formats/byte_spelling.h"
#include "engine/formats/reading.h"
#include "engine/formats/safetensors.h"
#include "engine/formats/zip.h"
#include "engine/text/chat_format.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

using nlohmann::json;
using Kind = Vocabulary::Kind;

/// A run of one mark, symbol or other white space; or a word, with one space before it and all but the last after it.
constexpr std::string_view genai_pattern = R"(([\p{P}\p{S}]|[^\S ])\1*|(?: (?! ))?[^\p{P}\p{S}\s]*+(?: (?= ))*+)";

/// In any folder, since unpacking a zip and packing it again usually adds one. Null if there is none.
const Zip::Entry* entry_named(const Zip& zip, std::string_view name) {
    const auto found = std::ranges::find(zip.entries(), name, [](const Zip::Entry& entry) {
        return std::filesystem::path(entry.path).filename().string();
    });
    return found != zip.entries().end() ? &*found : nullptr;
}

std::string unpack(const Zip& zip, const char* name, size_t most_bytes) {
    const Zip::Entry* entry = entry_named(zip, name);
    if (entry == nullptr) fail("it is not a GenAI model: it has no {}", name);
    if (entry->size > most_bytes)
        fail("its {} unpacks to more than the {} MB that it could need", name, most_bytes / 1'000'000);
    return zip.open(*entry).whole(most_bytes);
}

ModelConfig read_config(const json& file) {
    require(file, "model_type", {"GenAI_NanoGPT_v1", "GenAI_NanoGPT_1", "GenAI_NanoGPT_v2"});
    require(file, "useRope", {true});
    for (const char* field : {"loraName", "loraConfig"}) require(file, field, {"", json::object(), json::array()});
    for (const char* field : {"biasInLinear", "biasInLayerNorm"}) require(file, field, {false});
    ModelConfig config{
        .architecture = file.at("model_type") == "GenAI_NanoGPT_v2" ? Architecture::genai_v2 : Architecture::genai_v1,
        .vocabulary = size_in(file, "vocab_size"),
        .layers = size_in(file, "num_hidden_layers"),
        .width = size_in(file, "hidden_size"),
        .heads = size_in(file, "num_attention_heads"),
        .context = size_in(file, "block_size"),
        .norm_epsilon = 1e-8F};
    config.inner_width = size_in(file, "mlpFactor") * config.width;
    config.kv_heads = config.heads;
    config.head_size = config.width / config.heads;
    validate(config);
    return config;
}

/// JavaScript writes half of a UTF-16 pair as an escape that JSON parsers refuse, so each becomes its number first.
json parse_tokeniser(const std::string& text) {
    static const std::regex lone_half(R"x(([\[,]\s{0,40})"\\u([dD][89a-fA-F][0-9a-fA-F]{2})")x");
    return parse_object(std::regex_replace(text, lone_half, R"($1{"half":"$2"})"));
}

Vocabulary read_vocabulary(const json& file) {
    require(file, "type", {"char", "bpe"});
    const bool is_bpe = file.value("type", "char") == "bpe";
    Vocabulary vocabulary{.patterns = {std::string(genai_pattern)},
                          .unit = is_bpe ? Vocabulary::Unit::code_point : Vocabulary::Unit::utf16};
    static const std::regex control(R"(<(eos|bos|pad|unk|\|(user|assistant|system)_(start|end)\|)>)");
    std::unordered_map<std::string, Token> ids;
    for (const json& token : file.at("vocab")) {
        const auto id = static_cast<Token>(vocabulary.entries.size());
        const std::string text =
            token.is_object()
                ? spell_utf16_unit(static_cast<char16_t>(std::stoul(token.at("half").get<std::string>(), nullptr, 16)))
                : token.get<std::string>();
        const bool is_first = ids.emplace(text, id).second;
        vocabulary.entries.push_back({.text = text,
                                      .kind = !is_first                                         ? Kind::unused
                                              : text.empty() || std::regex_match(text, control) ? Kind::control
                                                                                                : Kind::normal});
    }
    if (ids.contains("")) vocabulary.unknown = ids[""];
    if (ids.contains("<bos>")) vocabulary.beginning = ids["<bos>"];
    for (const char* name : {"<eos>", "<|assistant_end|>"}) {
        if (ids.contains(name)) vocabulary.ends.push_back(ids[name]);
    }
    if (is_bpe) vocabulary.merges = parse_merges(file.at("merges"), ids);
    return vocabulary;
}

}  // namespace

bool is_genai_zip(const std::filesystem::path& path) {
    try {
        return entry_named(Zip(path), "tokeniser.json") != nullptr;
    } catch (const Unreadable&) {
        return false;
    }
}

ModelFile read_genai_zip(const std::filesystem::path& path) {
    constexpr size_t most_json = 50'000'000;
    const Zip zip(path);
    const json meta =
        entry_named(zip, "meta.json") != nullptr ? parse_object(unpack(zip, "meta.json", most_json)) : json::object();
    if (has(meta, "reference"))
        fail("its meta.json has a \"reference\": it holds only the changes to a model that is stored elsewhere");

    const std::string tokeniser = unpack(zip, "tokeniser.json", most_json);
    ModelFile::Contents model{.config = read_config(parse_object(unpack(zip, "config.json", most_json))),
                              .vocabulary = read_vocabulary(parse_tokeniser(tokeniser)),
                              .naming = Naming::genai};
    if (meta.value("mode", json()) == "conversational") model.vocabulary.chat_template = genai_template;
    const size_t most_bytes = std::min<size_t>(Layout(model.config).size * sizeof(float) + most_json, 4'000'000'000);
    const auto weights = std::make_shared<std::string>(unpack(zip, "model.safetensors", most_bytes));
    model.tensors = parse_safetensors(*weights);
    model.memory = weights;
    return ModelFile(std::move(model));
}

}  // namespace parrotlet
