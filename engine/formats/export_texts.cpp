#include "engine/formats/export_texts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "engine/text/chat_format.h"

namespace parrotlet {
namespace {

/// Ollama takes only a few characters in a name.
std::string name_for_ollama(const std::string& name) {
    std::string plain;
    for (const unsigned char byte : name.substr(name.rfind('/') + 1)) {
        if (std::isalnum(byte)) {
            plain += static_cast<char>(std::tolower(byte));
        } else if (!plain.empty() && !plain.ends_with('-')) {
            plain += '-';
        }
    }
    plain.resize(std::min<size_t>(plain.size(), 60));
    if (plain.ends_with('-')) plain.pop_back();
    return plain.empty() ? "parrotlet" : plain;
}

}  // namespace

std::string escape_markdown(std::string_view text) {
    std::string escaped;
    for (const char byte : text) {
        if (std::string_view(R"(\`*_[]<>#|&!~)").find(byte) != std::string_view::npos) escaped += '\\';
        escaped += byte == '\n' ? ' ' : byte;
    }
    return escaped;
}

std::string for_the_shell(const std::string& word) {
    const auto is_plain = [](unsigned char byte) {
        return std::isalnum(byte) || std::string_view("/._-").find(static_cast<char>(byte)) != std::string_view::npos;
    };
    if (std::ranges::all_of(word, is_plain)) return word;
    std::string quoted = "'";
    for (const char byte : word) quoted += byte == '\'' ? R"('\'')" : std::string(1, byte);
    return quoted + "'";
}

std::string model_card(const ExportSource& source, ExportFormat format) {
    if (format == ExportFormat::peft) {
        return fmt::format(
            "---\nlibrary_name: peft\npipeline_tag: text-generation\n---\n\n# {}\n\nA LoRA adapter for {}, exported by "
            "Parrotlet.\n\n{}",
            escape_markdown(source.name), escape_markdown(source.base_name), source.origin);
    }
    const ModelConfig& config = source.model.config();
    const std::string experts = config.has_experts()
                                    ? fmt::format(" ({} for each token, which uses {} of a layer's {} experts)",
                                                  Layout(config).active, config.active_experts, config.experts)
                                    : "";
    return fmt::format(R"(---
library_name: transformers
pipeline_tag: text-generation
---

# {}

A `{}` language model of {} parameters{}, exported by Parrotlet. {}

| layers | width | feed-forward width | heads | key and value heads | vocabulary | context |
| --- | --- | --- | --- | --- | --- | --- |
| {} | {} | {} | {} | {} | {} | {} |

{}
## Use

```python
from transformers import pipeline

print(pipeline("text-generation", model="path/to/this/folder")("Once")[0]["generated_text"])
```
)",
                       escape_markdown(source.name), name_of(config.architecture), Layout(config).count, experts,
                       converses(source.model.tokenizer()) ? "It takes turns in a conversation."
                                                           : "It continues the text that it is given.",
                       config.layers, config.width, config.inner_width, config.heads, config.kv_heads,
                       config.vocabulary, config.context, source.origin);
}

std::string modelfile(const ModelFile& model, const std::filesystem::path& gguf) {
    const std::string name = gguf.filename().string();
    std::string text =
        fmt::format("FROM {1}./{0}{1}\nPARAMETER num_ctx {2}\n", name, name.find(' ') != std::string::npos ? "\"" : "",
                    std::min<size_t>(model.config().context, 4096));
    // For any other template, Ollama goes by the one in the file.
    if (template_of(model.tokenizer()) == ChatTemplate::chatml) {
        text +=
            "PARAMETER stop <|im_end|>\nTEMPLATE \"\"\"{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content "
            "}}<|im_end|>\n{{ end }}<|im_start|>assistant\n\"\"\"\n";
        const std::string system = default_system_prompt(model.tokenizer().vocabulary());
        if (!system.empty()) text += fmt::format("SYSTEM \"\"\"{}\"\"\"\n", system);
    } else if (template_to_export(model.tokenizer().vocabulary()) == plain_template) {
        text += "PARAMETER num_predict 200\nTEMPLATE \"\"\"{{ .Prompt }}\"\"\"\n";
    }
    return text;
}

std::vector<std::pair<std::string, std::string>> commands_to_run(const ExportSource& source,
                                                                 const ExportOptions& options) {
    const std::string path = for_the_shell(options.destination.string());
    if (options.format == ExportFormat::peft) {
        return {
            {"PEFT, where BASE is the folder or id of the model that it was fine-tuned from",
             R"(python3 -c 'import sys, peft, transformers as t; print(peft.PeftModel.from_pretrained(t.AutoModelForCausalLM.from_pretrained(sys.argv[1]), sys.argv[2]))' BASE )" +
                 path}};
    }
    if (options.format == ExportFormat::hugging_face) {
        return {
            {"transformers",
             fmt::format(
                 R"(python3 -c 'import sys, transformers as t; print(t.pipeline("text-generation", sys.argv[1])("Once", max_new_tokens={})[0]["generated_text"])' {})",
                 std::clamp<size_t>(source.model.config().context / 2, 1, 100), path)}};
    }
    return {{"llama.cpp", converses(source.model.tokenizer())
                              ? "llama-cli -m " + path
                              : fmt::format("llama-completion -m {} -no-cnv -n 100 -p Once", path)},
            {"Ollama", fmt::format("ollama create {0} -f {1} && ollama run {0}", name_for_ollama(source.name),
                                   for_the_shell(options.modelfile().string()))}};
}

}  // namespace parrotlet
