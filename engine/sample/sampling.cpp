#include "engine/sample/sampling.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <regex>

#include "engine/error.h"
#include "engine/text/utf8.h"

namespace parrotlet {

namespace {

std::vector<std::string> words_in(std::string_view text) {
    std::vector<std::string> words;
    for (size_t at = 0, end = 0; (at = text.find_first_not_of(";, ", end)) != std::string_view::npos;) {
        end = text.find_first_of(";, ", at);
        words.push_back(ascii_lower_case(text.substr(at, end - at)));
    }
    return words;
}

}  // namespace

std::map<Token, float> parse_logit_bias(std::string_view entries) {
    static const std::regex form(R"((\d{1,9})([-+]\d{1,9}(\.\d{0,9})?|-inf))");
    std::map<Token, float> biases;
    for (const std::string& entry : words_in(entries)) {
        std::smatch parts;
        if (entry.size() > 40 || !std::regex_match(entry, parts, form))
            fail("a bias is a token's id and a signed number, such as 15043+1 or 15043-inf, not {}", entry);
        const std::string number = parts.str(2).substr(parts.str(2).starts_with('+') ? 1 : 0);
        float bias = 0;
        std::from_chars(number.data(), number.data() + number.size(), bias);
        biases[std::stoi(parts.str(1))] += bias;
    }
    return biases;
}

std::vector<StageKind> usual_stages() {
    std::vector<StageKind> stages;
    while (stages.size() < stage_names.size()) stages.push_back(static_cast<StageKind>(stages.size()));
    return stages;
}

std::vector<StageKind> parse_stages(std::string_view names) {
    std::vector<StageKind> stages;
    for (std::string name : words_in(names)) {
        std::ranges::replace(name, '-', '_');
        const auto* known = std::ranges::find(stage_names, name.starts_with("typical") ? "typ_p"
                                                           : name == "temp"            ? "temperature"
                                                                                       : name);
        if (known == stage_names.end())
            fail("there is no sampler \"{}\"; there are {}", name, fmt::join(stage_names, ", "));
        stages.push_back(static_cast<StageKind>(known - stage_names.begin()));
    }
    return stages;
}

std::span<const SamplingField> sampling_fields() {
    static const std::vector<SamplingField> fields{
        {"--tokens,-n,--n-predict", "Length", "The most tokens in a reply", &Sampling::tokens, 0, unlimited},
        {"--temperature,--temp", "Temperature", "Higher is bolder; 0 always takes the likeliest token",
         &Sampling::temperature, 0, 100},
        {"--top-k", "Top-k", "Draw from this many likeliest tokens; 0 for all", &Sampling::top_k, 0, unlimited},
        {"--top-p", "Top-p", "Draw from the likeliest tokens that make up this share", &Sampling::top_p, 0, 1},
        {"--min-p", "Min-p", "Drop tokens less likely than this share of the likeliest", &Sampling::min_p, 0, 1},
        {"--typical,--typical-p", "Typical-p", "Keep this share of the tokens that surprise about as much as usual",
         &Sampling::typical_p, 0, 1},
        {"--top-nsigma,--top-n-sigma", "Top-n-sigma",
         "Keep tokens within this many standard deviations of the likeliest; 0 for all", &Sampling::top_n_sigma, -1,
         100},
        {"--xtc-probability", "XTC chance", "How often to drop all but the last of the obvious tokens",
         &Sampling::xtc_probability, 0, 1},
        {"--xtc-threshold", "XTC threshold", "How likely a token must be to count as obvious", &Sampling::xtc_threshold,
         0, 1},
        {"--dynatemp-range", "Temperature range",
         "Move the temperature by up to this much, upwards where the model is unsure", &Sampling::dynatemp_range, 0,
         100},
        {"--dynatemp-exp", "Range exponent", "Higher keeps that temperature low for longer",
         &Sampling::dynatemp_exponent, 0, 100},
        {"--repeat-penalty", "Repeat penalty", "Divide the logits of recent tokens by this", &Sampling::repeat_penalty,
         0.01, 100},
        {"--frequency-penalty", "Frequency penalty", "Take this from a logit for each recent use of its token",
         &Sampling::frequency_penalty, -100, 100},
        {"--presence-penalty", "Presence penalty", "Take this from the logit of any recent token",
         &Sampling::presence_penalty, -100, 100},
        {"--repeat-last-n", "Recent tokens", "How many tokens count as recent for those three",
         &Sampling::repeat_last_n, 0, unlimited},
        {"--dry-multiplier", "DRY strength", "Discourage tokens that would extend a repeated passage; 0 for none",
         &Sampling::dry_multiplier, 0, 100},
        {"--dry-base", "DRY growth", "By what factor that grows with each repeated token", &Sampling::dry_base, 1, 100},
        {"--dry-allowed-length", "DRY allowance", "Repeats of up to this many tokens go free",
         &Sampling::dry_allowed_length, 0, unlimited},
        {"--dry-penalty-last-n", "DRY reach", "How many tokens back to look for repeats", &Sampling::dry_last_n, 0,
         unlimited},
        {"--mirostat", "Mirostat",
         "Steer towards a steady surprise, by version 1 or 2, in place of all stages but the temperature",
         &Sampling::mirostat, 0, 2},
        {"--mirostat-ent", "Mirostat surprise", "The surprise to aim for, in bits a token", &Sampling::mirostat_tau, 0,
         100},
        {"--mirostat-lr", "Mirostat rate", "How quickly it steers", &Sampling::mirostat_eta, 0, 1},
    };
    return fields;
}

void refuse_predictions(std::string_view model) {
    fail("the predictions of {} are not finite numbers; in f16, try the precision f32", model);
}

}  // namespace parrotlet
