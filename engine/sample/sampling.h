// How a reply is drawn from a model, and what comes of it. The settings have llama.cpp's meanings.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "engine/text/token.h"

namespace parrotlet {

/// The stages whose order the user chooses, in their usual one.
enum class StageKind : std::uint8_t {
    penalties,
    dry,
    top_n_sigma,
    top_k,
    typical,
    top_p,
    min_p,
    xtc,
    infill,
    temperature
};
constexpr std::array<std::string_view, 10> stage_names{"penalties", "dry",   "top_n_sigma", "top_k",  "typ_p",
                                                       "top_p",     "min_p", "xtc",         "infill", "temperature"};

std::vector<StageKind> usual_stages();
/// From names with semicolons, commas or spaces between them. Throws on one that it does not know.
std::vector<StageKind> parse_stages(std::string_view names);

/// From entries such as 15043+1.5 or 15043-inf, with the same between them.
std::map<Token, float> parse_logit_bias(std::string_view entries);

struct Sampling {
    size_t tokens = 200;       ///< The most that a reply may have.
    double temperature = 0.8;  ///< Zero always takes the likeliest token.
    size_t top_k = 40;         ///< Zero keeps all.
    double top_p = 0.95;
    double min_p = 0;
    double typical_p = 1;
    double top_n_sigma = 0;
    double xtc_probability = 0;
    double xtc_threshold = 0.1;
    double dynatemp_range = 0;
    double dynatemp_exponent = 1;
    size_t repeat_last_n = 64;
    double repeat_penalty = 1;
    double frequency_penalty = 0;
    double presence_penalty = 0;
    double dry_multiplier = 0;
    double dry_base = 1.75;
    size_t dry_allowed_length = 2;
    size_t dry_last_n = 4096;
    std::vector<std::string> dry_breakers{"\n", ":", "\"", "*"};
    size_t mirostat = 0;  ///< Its version. With it, the temperature is the only other stage.
    double mirostat_tau = 5;
    double mirostat_eta = 0.1;
    std::vector<StageKind> stages = usual_stages();
    std::map<Token, float> logit_bias;

    std::optional<std::uint64_t> seed;
    std::vector<std::string> stop_strings;
    bool ignore_end = false;  ///< Never draws a token that would end the reply.
    std::string grammar;      ///< In GBNF.
    std::string json_schema;  ///< In place of a grammar.
};

constexpr double unlimited = 1e9;

/// One of the numbers above, as both front ends offer it.
struct SamplingField {
    const char* option;  ///< With any other names after a comma.
    const char* caption;
    const char* help;
    std::variant<double Sampling::*, size_t Sampling::*> member;
    double least, most;
};
std::span<const SamplingField> sampling_fields();

/// For a model whose logits or loss are not finite.
[[noreturn]] void refuse_predictions(std::string_view model = "the model");

enum class StopReason : std::uint8_t { end, length, string, cancelled };

struct ReplySpeed {
    size_t tokens_read = 0;        ///< Those of the prompt that were not in the cache.
    double seconds_to_start = 0;   ///< Until the first token was drawn.
    double tokens_per_second = 0;  ///< From then on. Zero if there was no second token.
};

struct Option {
    Token token = 0;
    std::string bytes;      ///< Empty for an end. They may be part of a character.
    float probability = 0;  ///< The model's own, before any sampler.
};

/// How one token of a reply came about.
struct Choice {
    Option taken;
    std::vector<Option> likeliest;
};

struct Reply {
    std::string text;
    Tokens ids;
    StopReason stop = StopReason::cancelled;
    bool breaks_grammar = false;  ///< By being too short for it.
    ReplySpeed speed;
    std::vector<Choice> choices;  ///< If they were asked for.
};

}  // namespace parrotlet
