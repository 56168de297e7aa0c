#include "engine/formats/hf_folder.h"

#include <set>

#include "engine/formats/byte_spelling.h"
#include "engine/formats/hf_config.h"
#include "engine/formats/hf_tokenizer.h"
#include "engine/formats/reading.h"
#include "engine/formats/safetensors.h"
#include "engine/text/chat_format.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// Older versions of transformers saved masks and angles that every version works out again.
bool is_derived(const std::string& name) {
    return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") || name.ends_with(".inv_freq");
}

json optional_json(const fs::path& path) {
    return fs::exists(path) ? read_json(path) : json::object();
}

void read_weights(const fs::path& folder, ModelFile::Contents& model) {
    const fs::path weights = hf_weights_in(folder);
    if (weights.empty()) {
        fail("{} has no {}{}", folder.string(), hf_weights,
             fs::exists(folder / "pytorch_model.bin")
                 ? ". Its pytorch_model.bin is a Python pickle, which is not supported"
                 : "");
    }
    // A model that was saved without its head lacks the first part of each name.
    const std::string prefix = model.config.architecture == Architecture::gpt2 ? "transformer." : "model.";
    for (const std::string& shard :
         weights.filename() == hf_index ? shards_in(weights) : std::vector{std::string(hf_weights)}) {
        read_file(folder / shard, [&](const system::MappedFile& file) {
            for (auto& [name, tensor] : parse_safetensors(model.files.emplace_back(file).text(), is_derived))
                model.tensors[name.starts_with(prefix) || name.starts_with("lm_head.") ? name : prefix + name] =
                    std::move(tensor);
        });
    }

    // As in transformers, a head that differs from the embedding is kept, whatever the configuration says.
    const auto head = model.tensors.find("lm_head.weight");
    if (!model.config.tied || head == model.tensors.end()) return;
    const auto [embedding, was_missing] =
        model.tensors.emplace(parts_of(model.config, model.naming).front().name, head->second);
    model.config.tied = was_missing || std::ranges::equal(embedding->second.bytes, head->second.bytes);
    if (model.config.tied) model.tensors.erase(head);
}

/// The files that say which tokens begin and end a text, and how a conversation is written.
struct Conventions {
    explicit Conventions(const fs::path& folder)
        : model(read_json(folder / "config.json")),
          generation(optional_json(folder / "generation_config.json")),
          tokenizer(optional_json(folder / "tokenizer_config.json")) {
        if (fs::exists(folder / "chat_template.jinja"))
            tokenizer["chat_template"] = system::MappedFile(folder / "chat_template.jinja").text();
    }

    /// A configuration may keep its class's default ids, which a small vocabulary lacks.
    [[nodiscard]] Tokens tokens_for(const std::string& role, const Vocabulary& vocabulary) const {
        Tokens found;
        for (const json* file : {&generation, &model}) {
            const json ids = file->value(role + "_token_id", json());
            for (const json& id : ids.is_array() ? ids : json::array({ids})) {
                if (id.is_number_unsigned() && id < vocabulary.entries.size()) found.push_back(id);
            }
            if (!found.empty()) break;
        }
        json name = tokenizer.value(role + "_token", json());
        if (name.is_object()) name = json(name.at("content"));
        const auto named = std::ranges::find_if(vocabulary.entries, [&](const auto& entry) {
            return entry.kind == Vocabulary::Kind::control && name == entry.text;
        });
        const auto id = static_cast<Token>(named - vocabulary.entries.begin());
        if (named != vocabulary.entries.end() && std::ranges::count(found, id) == 0) found.push_back(id);
        return found;
    }

    void apply_to(Vocabulary& vocabulary) const {
        vocabulary.ends = tokens_for("eos", vocabulary);
        if (const Tokens beginnings = tokens_for("bos", vocabulary); !vocabulary.beginning && !beginnings.empty())
            vocabulary.beginning = beginnings.front();

        const json templates = tokenizer.value("chat_template", json());
        if (templates.is_string()) vocabulary.chat_template = templates;
        for (const json& each : templates.is_array() ? templates : json::array()) {
            if (each.at("name") == "default") vocabulary.chat_template = each.at("template");
        }
    }

    json model, generation, tokenizer;
};

void write_json(const fs::path& path, const json& contents) {
    system::write_durably(path, {system::bytes_of(contents.dump(2) + '\n')});
}

}  // namespace

std::vector<std::string> shards_in(const fs::path& index) {
    return read_file(index, [](const system::MappedFile& file) {
        const json contents = parse_object(file.text());
        const std::set<std::string> shards(contents.at("weight_map").begin(), contents.at("weight_map").end());
        check_size("number of shards", shards.size(), 1000);
        for (const std::string& shard : shards) {
            if (fs::path(shard).filename() != shard || !shard.ends_with(".safetensors"))
                fail("it lists \"{:.100}\", which is no safetensors file of its folder", shard);
        }
        return std::vector(shards.begin(), shards.end());
    });
}

fs::path hf_weights_in(const fs::path& folder) {
    for (const std::string_view name : {hf_weights, hf_index}) {
        if (std::error_code unreadable; fs::exists(folder / name, unreadable)) return folder / name;
    }
    return {};
}

std::vector<std::string> files_of_hf_folder(const fs::path& folder) {
    const fs::path weights = hf_weights_in(folder);
    std::vector<std::string> names = weights.filename() == hf_index ? shards_in(weights) : std::vector<std::string>();
    names.insert(names.end(), {weights.filename(), "config.json", "tokenizer.json", "tokenizer_config.json",
                               "generation_config.json", "chat_template.jinja"});
    std::erase_if(names, [&](const std::string& name) { return !fs::exists(folder / name); });
    return names;
}

ModelFile read_hf_folder(const fs::path& folder) {
    if (fs::exists(folder / "adapter_config.json"))
        fail("{} has an adapter (adapter_config.json), which is not supported; merge it into the model first",
             folder.string());
    if (!fs::exists(folder / "config.json"))
        fail("{} is not a Hugging Face model: it has no config.json", folder.string());
    ModelFile::Contents model{.config = read_hf_config(folder / "config.json"), .naming = Naming::hugging_face};
    read_weights(folder, model);
    if (!fs::exists(folder / "tokenizer.json"))
        fail("{} has no tokenizer.json; save its tokenizer there with transformers", folder.string());
    model.vocabulary = read_hf_tokenizer(folder / "tokenizer.json");
    const Conventions conventions(folder);
    try {
        conventions.apply_to(model.vocabulary);
        model.generation_config = conventions.generation.dump();
        return ModelFile(std::move(model));
    } catch (const std::exception& error) {
        fail("cannot use {}: {}", folder.string(), cause_of(error));
    }
}

void write_hf_folder(const fs::path& folder, const ModelFile& model, const std::vector<TensorToWrite>& tensors) {
    const Vocabulary& vocabulary = model.tokenizer().vocabulary();
    const std::vector<std::string> names = spellings_of(vocabulary);
    const bool has_ends = !vocabulary.ends.empty();
    const json beginning = vocabulary.beginning ? json(*vocabulary.beginning) : json();
    const json end = has_ends ? json(vocabulary.ends.front()) : json();
    const auto name_of_token = [&](const json& id) {  // To name an ordinary token here would make it a special one.
        return !id.is_null() && vocabulary.entries[id].kind == Vocabulary::Kind::control ? json(names[id]) : json();
    };

    json config = complete_hf_config(model.config());
    const char* type = tensors.front().type == ElementType::f16 ? "float16" : "float32";
    config.update({{"bos_token_id", beginning}, {"eos_token_id", end}, {"dtype", type}, {"torch_dtype", type}});
    write_json(folder / "config.json", config);
    json generation = json::parse(model.generation_config());
    generation.update({{"bos_token_id", beginning}, {"eos_token_id", has_ends ? json(vocabulary.ends) : end}});
    json& padding = generation["pad_token_id"];
    if (!padding.is_number_unsigned() || padding >= names.size() ||
        vocabulary.entries[padding].kind != Vocabulary::Kind::control)
        padding = end;
    write_json(folder / "generation_config.json", generation);
    write_hf_tokenizer(folder / "tokenizer.json", vocabulary);
    write_json(folder / "tokenizer_config.json", {{"tokenizer_class", "PreTrainedTokenizerFast"},
                                                  {"bos_token", name_of_token(beginning)},
                                                  {"eos_token", name_of_token(end)},
                                                  {"pad_token", name_of_token(padding)},
                                                  {"model_max_length", model.config().context},
                                                  {"model_input_names", json::array({"input_ids", "attention_mask"})},
                                                  {"clean_up_tokenization_spaces", false},
                                                  {"chat_template", template_to_export(vocabulary)}});
    write_safetensors(folder / hf_weights, tensors);
}

}  // namespace parrotlet
