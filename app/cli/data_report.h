// Prints what would be learned from some files, for `data` and at the start of `train`.
#pragma once

#include "app/cli/terminal.h"

namespace parrotlet::cli {

/// Prints each document as it comes, and a long one piece by piece.
class DocumentPrinter {
public:
    explicit DocumentPrinter(bool json) : json_(json) {}

    void operator()(const Document& document);

private:
    bool json_;
    size_t documents_ = 0;
    bool is_within_text_ = false;
};

/// A line for each table's columns, and for each of the first `most` places that were left out.
std::string choices_and_omissions(const Survey& survey, size_t most);

void print_survey(const Terminal& terminal, const Survey& survey, size_t tokens);

}  // namespace parrotlet::cli
