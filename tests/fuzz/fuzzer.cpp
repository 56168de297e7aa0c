// libFuzzer's targets, one for each of our parsers. $TARGET chooses. A refusal is fine, and any other failure is not.
#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/data/sources.h"
#include "engine/formats/hf_config.h"
#include "engine/formats/hf_tokenizer.h"
#include "engine/formats/model_file.h"
#include "engine/formats/safetensors.h"
#include "engine/sample/grammar/automaton.h"
#include "engine/sample/grammar/json_schema.h"

namespace parrotlet {
namespace {

std::filesystem::path as_file(std::string_view bytes, const std::string& name) {
    static const system::TemporaryFolder folder(std::filesystem::temp_directory_path());
    std::ofstream(folder.path() / name, std::ios::binary) << bytes;
    return folder.path() / name;
}

void use(const Tokenizer& tokenizer) {
    for (const Token token : tokenizer.encode_prompt("Once upon a time, 12 parrots 🦜\n"))
        std::ignore = tokenizer.bytes_of(token);
}

/// Along the first byte that may come, each time.
void walk(std::string_view grammar) {
    Automaton automaton(parse_gbnf(grammar));
    for (Automaton::State state = automaton.start(), steps = 0; state != Automaton::dead && steps < 12; ++steps) {
        Automaton::State next = Automaton::dead;
        for (int byte = 255; byte >= 0 && next == Automaton::dead; --byte) next = automaton.next(state, byte);
        state = next;
    }
}

void gguf(std::string_view bytes) {
    const ModelFile model = open_model_file(as_file(bytes, "model.gguf"));
    use(model.tokenizer());
    for (const Part& part : model.parts()) std::ignore = model.values_of(part);
}

void safetensors(std::string_view bytes) {
    try {
        for (const auto& [name, tensor] : parse_safetensors(bytes))
            std::ignore = std::vector(tensor.bytes.begin(), tensor.bytes.end());
    } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch): its callers word these
    }
}

/// The first byte chooses the kind of file.
void datasets(std::string_view bytes) {
    constexpr std::array kinds{".txt", ".csv", ".tsv", ".json", ".jsonl", ".html", ".zip", ".docx", ".epub"};
    if (bytes.empty()) return;
    const std::string kind = kinds.at(static_cast<unsigned char>(bytes.front() - '0') % kinds.size());
    Survey survey;
    SharedProgress progress;
    read_source({.files = {as_file(bytes.substr(1), "data" + kind)}}, survey, {}, progress);
}

void try_on(std::string_view bytes) {
    static const std::map<std::string, void (*)(std::string_view)> targets{
        {"gguf", gguf},
        {"safetensors", safetensors},
        {"config", [](std::string_view text) { read_hf_config(as_file(text, "config.json")); }},
        {"tokenizer",
         [](std::string_view text) { use(Tokenizer(read_hf_tokenizer(as_file(text, "tokenizer.json")))); }},
        {"grammar", walk},
        {"schema", [](std::string_view text) { walk(gbnf_for_schema(text)); }},
        {"datasets", datasets}};
    try {
        targets.at(std::getenv("TARGET"))(bytes);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a refusal
    }
}

}  // namespace
}  // namespace parrotlet

// NOLINTNEXTLINE(readability-identifier-naming, misc-use-internal-linkage): libFuzzer calls it
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
    parrotlet::try_on({bytes, size});
    return 0;
}
