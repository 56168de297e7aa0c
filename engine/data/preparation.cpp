#include "engine/data/preparation.h"

#include "engine/data/encoder.h"
#include "engine/data/sources.h"
#include "engine/error.h"
#include "engine/real.h"
#include "engine/text/infill.h"
#include "engine/text/utf8.h"
#include "engine/train/recipe.h"

namespace parrotlet {
namespace {

std::string opening_words(std::string_view text) {
    constexpr size_t longest = 20;
    text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
    text = text.substr(0, character_start(text, longest));
    const size_t line_end = text.find('\n');
    return std::string(text.substr(0, line_end != std::string_view::npos ? line_end + 1 : text.rfind(' ')));
}

std::vector<std::string> texts_in(const std::vector<Document>& documents) {
    std::vector<std::string> texts;
    for (const Document& document : documents) {
        texts.push_back(document.text);
        for (const Message& message : document.messages) texts.push_back(message.role + '\n' + message.content);
    }
    return texts;
}

/// Of `bytes` of a text that goes on as it begins.
TextSize likely_size(const Survey& survey, const Tokenizer& plain, size_t bytes) {
    const Tokenizer tokenizer = survey.conversations > 0 ? ready_to_converse(plain) : plain;
    Encoder encoder(tokenizer, survey.conversations > 0, [](MarkedText /*text*/) {});
    size_t seen = 0;
    for (const Document& document : survey.beginning) {
        encoder.add(document);
        seen += document.bytes();
    }
    TextSize size = encoder.finish();
    for (size_t* count : {&size.bytes, &size.tokens, &size.given})
        *count = static_cast<size_t>(real(*count) * real(bytes) / real(seen));
    size.tokens = std::max<size_t>(size.tokens, 2);
    size.documents = survey.documents;
    size.conversations = survey.conversations;
    return size;
}

}  // namespace

Plan likely_plan(const Survey& survey, const Planner& planner, const Tokenizer* base) {
    const Tokenizer tokenizer =
        base != nullptr ? *base
                        : learn_tokenizer(texts_in(survey.beginning), planner.tokenizer(), planner.vocabulary());
    // The rest of a long text would fill the vocabulary.
    const bool fills = planner.tokenizer() == TokenizerKind::bpe && survey.bytes > 1 << 20;
    return planner.plan(fills ? planner.vocabulary() : tokenizer.size(),
                        likely_size(survey, tokenizer, planner.text_bytes()), recipe::usual_novelty);
}

size_t likely_tokens(const Survey& survey, const Tokenizer* base) {
    constexpr size_t usual_vocabulary = 2048;
    return likely_size(survey,
                       base != nullptr
                           ? *base
                           : learn_tokenizer(texts_in(survey.beginning), TokenizerKind::bpe, usual_vocabulary),
                       survey.bytes)
        .tokens;
}

Preparation::Preparation(const RunFolder& folder, const TextSource& source,
                         const std::filesystem::path& validation_file, SharedProgress& progress, std::stop_token stop)
    : folder_(folder),
      progress_(progress),
      stop_(std::move(stop)),
      corpus_(folder.path()),
      is_divided_(!validation_file.empty()) {
    const auto keep = [this](const Document& document) { corpus_.add(document); };
    read_source(source, survey_, keep, progress_, stop_);
    if (!is_divided_) return;
    Survey validation;
    TextSource given{.files = {validation_file}, .encoding = source.encoding};
    if (has_columns(validation_file)) given.columns = source.columns;
    read_source(given, validation, keep, progress_, stop_);
    if (const size_t copies = corpus_.hold_out_from(survey_.documents)) {
        validation.omissions.push_back(
            {fmt::format("{} of the documents", copies), "they are in the validation file too"});
        ++validation.omitted;
    }
    survey_.omitted += validation.omitted;
    std::ranges::move(validation.omissions, std::back_inserter(survey_.omissions));
}

Plan Preparation::finish(const Planner& planner, const Tokenizer* base) {
    if (!is_divided_) corpus_.hold_out(planner.options().seed, planner.most_validation_bytes());
    progress_.set({.activity = "Learning the vocabulary"});
    const size_t enough_bytes = 2048 * std::clamp<size_t>(planner.vocabulary(), 2048, 16384);
    Tokenizer tokenizer = base != nullptr ? *base
                                          : learn_tokenizer(corpus_.excerpts(enough_bytes), planner.tokenizer(),
                                                            planner.vocabulary(), stop_);
    if (planner.options().infill) tokenizer = with_gap_tokens(tokenizer);
    if (base == nullptr) folder_.write_tokenizer(tokenizer);
    if (survey_.conversations > 0) tokenizer = ready_to_converse(tokenizer);

    // A question that the model never learns from shows best what it can do.
    if (survey_.conversations > 0)
        corpus_.read_validation([this](const Document& document) { choose_prompt(document); });
    const TextSize validation = write_validation(tokenizer);
    const TextSize training = write_training(tokenizer);
    if (training.tokens < 2) fail("the text is too short to learn from");
    Plan plan = planner.plan(tokenizer.size(), training, recipe::novelty_of(folder_.map_training().values<Token>()));
    plan.settings.origin.converses = base != nullptr && converses(*base);
    plan.settings.validation = validation;
    plan.settings.sample_prompt = prompt_;
    return plan;
}

TextSize Preparation::write_training(const Tokenizer& tokenizer) {
    TextSize size;
    folder_.write_tokens(TextPart::training, [&](const Encoder::Write& write) {
        Encoder encoder(tokenizer, survey_.conversations > 0, write, stop_);
        Progress progress{.activity = "Turning the text into tokens", .total = survey_.bytes, .in_bytes = true};
        corpus_.read_training([&](const Document& document) {
            choose_prompt(document);
            encoder.add(document);
            progress.done += document.bytes();
            progress_.set(progress);
        });
        size = encoder.finish();
    });
    return size;
}

TextSize Preparation::write_validation(const Tokenizer& tokenizer) {
    TextSize size;
    folder_.write_tokens(TextPart::validation, [&](const Encoder::Write& write) {
        // Running text needs what comes in front only to have something to predict.
        bool is_first = true;
        const auto write_part = [&](MarkedText text) {
            if (std::exchange(is_first, false) && text.marks.empty() && text.tokens.size() > 2 &&
                !tokenizer.vocabulary().adds_beginning)
                text.tokens = text.tokens.subspan(1);
            write(text);
        };
        Encoder encoder(tokenizer, survey_.conversations > 0, write_part, stop_);
        corpus_.read_validation([&](const Document& document) { encoder.add(document); });
        size = encoder.finish();
    });
    return size;
}

void Preparation::choose_prompt(const Document& document) {
    if (!prompt_.empty()) return;
    const auto question = std::ranges::find(document.messages, "user", &Message::role);
    if (question != document.messages.end())
        prompt_ = question->content.substr(0, character_start(question->content, 1000));
    if (survey_.conversations == 0) prompt_ = opening_words(document.text);
}

}  // namespace parrotlet
