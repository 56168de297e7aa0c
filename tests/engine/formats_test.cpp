#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "engine/formats/export.h"
#include "engine/formats/gguf_tokenizer.h"
#include "engine/formats/loader.h"
#include "engine/text/chat_format.h"
#include "engine/text/stories.h"
#include "engine/text/vocabulary_learning.h"
#include "gpu/cpu/cpu_device.h"
#include "tests/engine/small_models.h"
#include "tests/support/numbers.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::HasSubstr;

/// A random model in memory, as a checkpoint would be on disk.
ExportSource source_of(Architecture architecture, float scale = 1) {
    const Tokenizer tokenizer = learn_tokenizer(write_stories(5), TokenizerKind::bpe, 300);
    ModelConfig config = small_config(architecture, 32);
    config.vocabulary = 304;
    config.width = 32;
    config.head_size = 8;
    const Layout layout(config);
    const auto flat = std::make_shared<std::vector<float>>(random_weights(layout));
    for (float& weight : *flat) weight *= scale;
    ModelFile::Contents contents{.config = config, .vocabulary = tokenizer.vocabulary(), .memory = flat};
    for (const Parameter& parameter : layout.parameters)
        contents.tensors[parameter.name] = {
            .shape = parameter.shape(),
            .bytes = std::as_bytes(std::span(*flat).subspan(parameter.offset, parameter.size()))};
    return {.name = "a *[model](x)*",
            .model = ModelFile(contents),
            .test_text = tokenizer.encode(write_stories(1).front())};
}

class Formats : public testing::Test {
protected:
    ExportReport write(const fs::path& name, ExportOptions options = {},
                       const ExportSource& source = source_of(Architecture::llama)) {
        options.destination = scratch / name;
        options.format = name.extension() == ".gguf" ? ExportFormat::gguf : ExportFormat::hugging_face;
        SharedProgress progress;
        return export_model(source, options, progress, stop.get_token());
    }

    std::set<fs::path> everything() const {
        std::set<fs::path> names;
        for (const fs::path& path : fs::recursive_directory_iterator(scratch / ""))
            names.insert(path.lexically_relative(scratch / ""));
        return names;
    }

    /// Opening the folder with one of its JSON files changed.
    auto opening_with(const std::string& file, const json& changes) {
        return [=, this] {
            write("model", {.replaces = true});
            json contents = json::parse(contents_of(scratch / "model" / file));
            contents.merge_patch(changes);
            scratch.write(fs::path("model") / file, contents.dump());
            open_model_file(scratch / "model");
        };
    }

    Scratch scratch;
    std::stop_source stop;
};

TEST_F(Formats, LoadedWeightsStayAsSmallAsTheirFileAndPredictAlike) {
    const auto cpu = gpu::open_cpu(2);
    for (const Architecture architecture : {Architecture::qwen2, Architecture::llama, Architecture::gpt2}) {
        for (const ElementType type : {ElementType::f16, ElementType::q8_0, ElementType::q4_0}) {
            const ModelFile file =
                open_model_file(write("model.gguf", {.type = type, .replaces = true}, source_of(architecture)).path);
            const auto load = [&](Holding holding) {
                Loader loader(file, *cpu, gpu::DataType::f32, holding);
                while (!loader.advance({})) {
                }
                return loader.model();
            };
            const Model compact = load(Holding::compact);
            const Model exact = load(Holding::exact);
            EXPECT_EQ(compact.weights().blocks[1].qkv.weight.type, format_of(type).held_as);
            EXPECT_EQ(compact.cache_type(), gpu::DataType::f16);
            EXPECT_EQ(exact.cache_type(), gpu::DataType::f32);
            const Tokens text = random_tokens(20, 300);
            EXPECT_TRUE(
                all_close(all_logits(compact, text), all_logits(exact, text), type == ElementType::f16 ? 1e-5 : 0.06))
                << name_of(architecture) << " in " << format_of(type).name;
        }
    }
}

TEST_F(Formats, EveryArchitectureComesBackExactly) {
    for (const Architecture architecture :
         {Architecture::qwen3, Architecture::qwen2, Architecture::llama, Architecture::gpt2}) {
        const ExportSource source = source_of(architecture);
        for (const char* name : {"model", "model.gguf"}) {
            const ExportReport report = write(name, {.type = ElementType::f32, .replaces = true}, source);
            EXPECT_EQ(report.loss_after, report.loss_before);
            const ModelFile copy = open_model_file(report.path);
            EXPECT_EQ(copy.config(), source.model.config());
            EXPECT_EQ(copy.tokenizer().vocabulary().ends, source.model.tokenizer().vocabulary().ends);
            EXPECT_EQ(copy.tokenizer().vocabulary().entries.back().kind, Vocabulary::Kind::unused);
            for (const Part& part : source.model.parts())
                EXPECT_TRUE(all_close(copy.values_of(part), source.model.values_of(part), 0)) << part.name;
        }
    }
    EXPECT_THAT(contents_of(scratch / "model/README.md"), HasSubstr(R"(# a \*\[model\](x)\*)"));
}

TEST_F(Formats, TheEndOfATextEndsAReplyEvenIfAGgufHasNoKeyForIt) {
    const json values{{"tokenizer.ggml.model", "gpt2"},
                      {"tokenizer.ggml.pre", "qwen2"},
                      {"tokenizer.ggml.tokens", {"a", "<|endoftext|>", "<|im_start|>", "<|im_end|>"}},
                      {"tokenizer.ggml.token_type", {1, 3, 3, 3}},
                      {"tokenizer.ggml.merges", json::array()},
                      {"tokenizer.ggml.eos_token_id", 3}};
    EXPECT_THAT(read_gguf_tokenizer(values).ends, testing::ElementsAre(3, 1));
}

TEST_F(Formats, QuantisingCostsMoreWithFewerBitsAndSparesOddRows) {
    const ExportReport eight = write("8.gguf", {.type = ElementType::q8_0});
    const ExportReport four = write("4.gguf", {.type = ElementType::q4_0});
    EXPECT_LT(four.bytes, eight.bytes);
    EXPECT_GT(std::abs(four.loss_after - four.loss_before), std::abs(eight.loss_after - eight.loss_before));
    const std::string file = contents_of(four.path);
    const auto tensors = parse_gguf(file).tensors;
    EXPECT_EQ(tensors.at("blk.0.attn_q.weight").type, ElementType::q4_0);
    EXPECT_EQ(tensors.at("output.weight").type, ElementType::q8_0);
    EXPECT_EQ(tensors.at("blk.0.ffn_down.weight").type, ElementType::f16);
    EXPECT_THAT(four.notes, testing::ElementsAre(HasSubstr("2 of its matrices stay in f16")));
}

TEST_F(Formats, AnExportReplacesNothingUnaskedAndAFailedOneLeavesNothing) {
    scratch.write("old.gguf", "precious");
    scratch.write("other.Modelfile", "precious");
    scratch.write("folder/notes.txt", "precious");
    const std::set<fs::path> before = everything();
    for (const char* name : {"old.gguf", "other.gguf", "folder"})
        EXPECT_THAT([&] { write(name); }, fails_with("there already"));
    EXPECT_THAT([&] { write("new", {.type = ElementType::q4_0}); }, fails_with("q4_0", "GGUF"));
    EXPECT_THAT([&] { write("nowhere/new.gguf"); }, fails_with("no folder"));
    EXPECT_THAT([&] { write("old.gguf", {.replaces = true}, source_of(Architecture::llama, 1e6F)); },
                fails_with("range of f16"));
    EXPECT_THAT([&] { write("folder", {.replaces = true}, source_of(Architecture::llama, NAN)); },
                fails_with("not finite"));
    EXPECT_THAT([&] { write("new.gguf", {}, source_of(Architecture::genai_v1)); }, fails_with("GenAI"));
    stop.request_stop();
    EXPECT_THAT([&] { write("new.gguf"); }, fails_with("cancelled"));
    EXPECT_EQ(everything(), before);
    EXPECT_EQ(contents_of(scratch / "old.gguf"), "precious");

    stop = {};
    write("folder", {.replaces = true});
    EXPECT_EQ(contents_of(scratch / "folder/notes.txt"), "precious");
    EXPECT_EQ(open_model_file(scratch / "folder/model.safetensors").config().width, 32);
    EXPECT_THAT([&] { open_model_file(scratch.write("folder/tuned.safetensors", "other weights")); },
                fails_with("tuned.safetensors"));
}

TEST_F(Formats, WhatWouldChangeTheResultIsRefusedByName) {
    for (const auto& [field, value] :
         std::map<std::string, json>{{"model_type", "mistral"},
                                     {"hidden_act", "gelu"},
                                     {"attention_bias", true},
                                     {"partial_rotary_factor", 0.5},
                                     {"quantization_config", {{"bits", 4}}},
                                     {"layer_types", {"sliding_attention", "full_attention"}}}) {
        EXPECT_THAT(opening_with("config.json", {{field, value}}), fails_with("config.json", field));
    }
    EXPECT_THAT(opening_with("config.json", {{"rope_scaling", {{"type", "dynamic"}}}}), fails_with("dynamic"));
    EXPECT_THAT(opening_with("config.json", {{"num_hidden_layers", 1}}), fails_with("model.layers.1."));
    EXPECT_THAT(opening_with("config.json", {{"num_hidden_layers", 3}}), fails_with("lacks", "model.layers.2."));
    EXPECT_THAT(opening_with("config.json", {{"intermediate_size", 48}}), fails_with("gate_proj", "[48, 32]"));
    EXPECT_THAT(opening_with("tokenizer.json", {{"normalizer", {{"type", "Lowercase"}}}}),
                fails_with("tokenizer.json", "Lowercase"));
    EXPECT_THAT(opening_with("tokenizer.json", {{"pre_tokenizer", {{"type", "Metaspace"}}}}), fails_with("Metaspace"));
    EXPECT_THAT(opening_with("tokenizer.json", {{"model", {{"vocab", {{"zz", 1'000'000'000}}}}}}),
                fails_with("vocabulary"));
    for (const json& id : {json(3.7e118), json(2.5), json(-1), json(4'294'967'301)})
        EXPECT_THAT(opening_with("tokenizer.json", {{"model", {{"vocab", {{"zz", id}}}}}}), fails_with("an id")) << id;

    const auto opening_gguf = [&](const GgufValues& values) {
        return [=, this] {
            write_gguf(scratch / "odd.gguf", values, {});
            open_model_file(scratch / "odd.gguf");
        };
    };
    EXPECT_THAT(opening_gguf({{"general.architecture", std::string("gemma3")}}), fails_with("odd.gguf", "gemma3"));
    EXPECT_THAT(
        opening_gguf({{"general.architecture", std::string("llama")}, {"tokenizer.ggml.model", std::string("llama")}}),
        fails_with("tokenizer.ggml.model"));
    std::string renamed = contents_of(write("model.gguf").path);
    renamed.replace(renamed.find("rope.dimension_count"), 20, "attention.clamp_kqvx");
    EXPECT_THAT([&] { open_model_file(scratch.write("odd.gguf", renamed)); }, fails_with("llama.attention.clamp_kqvx"));
}

TEST_F(Formats, AFailedDownloadIsNamedForWhatItIs) {
    write("model");
    for (const fs::path name : {"model.gguf", "model/model.safetensors"}) {
        const auto opening = [&](const std::string& contents) {
            return [=, this] { open_model_file(scratch.write(name, contents)); };
        };
        EXPECT_THAT(opening("\n<!DOCTYPE html><title>404</title>"), fails_with(name.string(), "web page"));
        EXPECT_THAT(opening("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
                    fails_with(name.string(), "Git LFS"));
        EXPECT_THAT(opening(""), fails_with(name.string(), "empty"));
        EXPECT_THAT(opening("PK\3\4 and then no zip"), fails_with(name.string()));
        EXPECT_THAT(opening(std::string("GGUF\3\0\0\0{", 9) + std::string(30, '\xff')), fails_with(name.string()));
    }
}

TEST_F(Formats, ACutOrDamagedFileIsRefusedOrOpensButNeverCrashes) {
    write("model");
    write("model.gguf");
    Random random(4, Purpose::weights);
    for (const fs::path name : {"model.gguf", "model/model.safetensors", "model/tokenizer.json", "model/config.json"}) {
        const std::string whole = contents_of(scratch / name);
        const auto open = [&] { return open_model_file(scratch / *name.begin()); };
        for (int trial = 0; trial < 150; ++trial) {
            scratch.write(name, whole.substr(0, random.below(whole.size() - 32)));
            EXPECT_THAT(open, fails_with(name.string()));

            std::string damaged = whole;
            damaged[random.below(std::min<size_t>(whole.size(), 9000))] = static_cast<char>(random.below(256));
            scratch.write(name, damaged);
            try {
                const ModelFile model = open();
                EXPECT_FALSE(model.tokenizer().encode_prompt("Once upon a time").empty());
                for (const Part& part : model.parts())
                    EXPECT_EQ(model.values_of(part).size(), part.rows * part.columns);
            } catch (const std::runtime_error& error) {
                EXPECT_THAT(error.what(), HasSubstr("model"));
            }
        }
        scratch.write(name, whole);
    }
}

TEST(Elements, F16TakesAllThatRoundsIntoItsRange) {
    std::vector<float> values(37, -65519), again(values.size());
    format_of(ElementType::f16).decode(encode(ElementType::f16, values).data(), again);
    EXPECT_THAT(again, testing::Each(-65504.0F));
    values[20] = 65520;
    EXPECT_THAT([&] { encode(ElementType::f16, values); }, fails_with("65520", "range of f16"));
}

RC_GTEST_PROP(Elements, QuantisingIsWithinOneStep, ()) {
    const float scale = std::pow(10.0F, static_cast<float>(*rc::gen::inRange(-2, 3)));
    std::vector<float> values(64);
    for (float& value : values) value = scale * static_cast<float>(*rc::gen::inRange(-1000, 1001)) / 100;
    for (const auto& [type, step] :
         {std::pair(ElementType::f16, 1 / 1024.0), {ElementType::q8_0, 1 / 127.0}, {ElementType::q4_0, 1 / 7.9}}) {
        std::vector<float> again(values.size());
        format_of(type).decode(encode(type, values).data(), again);
        RC_ASSERT(static_cast<bool>(all_close(again, values, step)));
    }
}

}  // namespace
}  // namespace parrotlet::test
