// Shows the interop checks and the benchmark what lies inside a reply. It answers each line of JSON with another.
//
//   sampler_probe MODEL
//   {"messages": [system, message, reply, …, message]}         the ids of that prompt
//   {"options": {…}, "history": […], "logits": […], …}         the probabilities that the sampler draws by
//   the same, with "draws": N                                  the seconds that each of so many takes
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>

#include "engine/formats/model_file.h"
#include "engine/real.h"
#include "engine/sample/sampler.h"
#include "engine/text/chat_format.h"

namespace parrotlet::test {
namespace {

using nlohmann::json;

Tokens prompt_for(const std::vector<std::string>& texts, const Tokenizer& tokenizer) {
    Dialogue dialogue{.system_prompt = texts.front()};
    for (size_t index = 1; index + 1 < texts.size(); index += 2)
        dialogue.exchanges.push_back({texts[index], texts[index + 1]});
    return chat_prompt(tokenizer, dialogue, texts.back(), 1 << 20).tokens;
}

Sampling sampling_for(const json& question) {
    Sampling sampling{.seed = 1, .json_schema = question.value("schema", "")};
    if (question.contains("stages")) sampling.stages = parse_stages(question["stages"].get<std::string>());
    for (const SamplingField& field : sampling_fields()) {
        const std::string name(field.option + 2, std::strcspn(field.option + 2, ","));
        std::visit([&](auto member) { sampling.*member = question["options"].value(name, sampling.*member); },
                   field.member);
    }
    return sampling;
}

json answer(const json& question, const Tokenizer& tokenizer) {
    if (question.contains("messages")) return prompt_for(question["messages"], tokenizer);
    const Prompt prompt{.tokens = question["history"], .has_gap = question.value("gap", false)};
    Sampler sampler(sampling_for(question), tokenizer, prompt);
    const std::vector<float> logits = question["logits"];
    if (question.contains("draws")) {
        const auto start = gpu::Clock::now();
        size_t draws = 0;
        for (; draws < question["draws"] && !sampler.is_complete(); ++draws)
            sampler.accept(sampler.draw(sampler.narrow(logits)));
        return {{"seconds", gpu::seconds_since(start) / real(draws)}, {"draws", draws}};
    }
    if (prompt.has_gap)
        sampler.accept(sampler.draw(sampler.narrow(logits)));  // Unlike llama.cpp, we never end at once.
    Candidates candidates = sampler.narrow(logits);
    const std::span<const float> kept = candidates.probabilities();
    std::vector<float> probabilities(logits.size());
    for (size_t place = 0; place < kept.size(); ++place) probabilities[candidates.token(place)] = kept[place];
    return probabilities;
}

}  // namespace
}  // namespace parrotlet::test

int main(int count, char** values) try {
    const std::vector<std::string> arguments(values, values + count);
    const parrotlet::ModelFile file = parrotlet::open_model_file(arguments.at(1));
    for (std::string line; std::getline(std::cin, line);)
        std::cout << parrotlet::test::answer(nlohmann::json::parse(line), file.tokenizer()) << '\n';
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
