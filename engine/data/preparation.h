// From a user's files to a run's tokenizer and tokens; and the same for their beginning alone, to plan ahead by.
#pragma once

#include "engine/data/corpus.h"
#include "engine/progress.h"
#include "engine/store/run_folder.h"
#include "engine/train/planner.h"

namespace parrotlet {

/// What training would come to, judged by the beginning of the text. `base` is a fine-tuned model's tokenizer.
Plan likely_plan(const Survey& survey, const Planner& planner, const Tokenizer* base);
/// Likewise, of the whole text.
size_t likely_tokens(const Survey& survey, const Tokenizer* base);

class Preparation {
public:
    /// Reads the text, and the validation file if there is one.
    Preparation(const RunFolder& folder, const TextSource& source, const std::filesystem::path& validation_file,
                SharedProgress& progress, std::stop_token stop);

    [[nodiscard]] const Survey& survey() const { return survey_; }

    /// Divides the text, learns a tokenizer from the training part alone unless there is a `base`, writes the tokens,
    /// and plans for them.
    Plan finish(const Planner& planner, const Tokenizer* base);

private:
    TextSize write_training(const Tokenizer& tokenizer);
    TextSize write_validation(const Tokenizer& tokenizer);
    void choose_prompt(const Document& document);

    const RunFolder& folder_;
    SharedProgress& progress_;
    std::stop_token stop_;
    Corpus corpus_;
    Survey survey_;
    bool is_divided_ = false;
    std::string prompt_;  ///< That every sample continues or answers.
};

}  // namespace parrotlet
