#include "app/cli/data_report.h"

#include <fmt/format.h>

#include <iostream>

#include "app/wording.h"
#include "engine/real.h"

namespace parrotlet::cli {
namespace {

void print_json(const Document& document, bool is_new) {
    if (!document.messages.empty()) {
        Json messages;
        for (const Message& message : document.messages) {
            messages.push_back({{"role", message.role}, {"content", message.content}});
            if (message.is_only_given) messages.back()["weight"] = 0;
        }
        std::cout << Json{{"messages", messages}} << '\n';
        return;
    }
    const std::string quoted = Json(document.text).dump();
    std::cout << (is_new ? R"({"text":")" : "") << std::string_view(quoted).substr(1, quoted.size() - 2)
              << (document.goes_on ? "" : "\"}\n");
}

}  // namespace

void DocumentPrinter::operator()(const Document& document) {
    const bool is_new = !std::exchange(is_within_text_, document.goes_on);
    if (json_) {
        print_json(document, is_new);
        return;
    }
    if (is_new) std::cout << "── " << ++documents_ << " ──\n";
    for (const Message& message : document.messages)
        std::cout << printable(
            fmt::format("{}{}: {}\n", message.role, message.is_scored() ? " (scored)" : "", message.content));
    std::cout << printable(document.text)
              << (document.goes_on || document.text.empty() || document.text.ends_with('\n') ? "" : "\n");
}

std::string choices_and_omissions(const Survey& survey, size_t most) {
    std::string text;
    for (const Table& table : survey.tables) {
        std::vector<std::string> uses;
        for (const auto& [use, column] : table.uses) uses.push_back(fmt::format("{} from \"{}\"", use, column));
        if (!uses.empty())
            text += fmt::format("{}: {}, of the columns {}\n", table.file, fmt::join(uses, ", "),
                                fmt::join(table.names, ", "));
    }
    const size_t named = std::min(most, survey.omissions.size());
    for (const Omission& omission : std::span(survey.omissions).first(named))
        text += fmt::format("Left out {}: {}\n", omission.place, omission.reason);
    if (survey.omitted > named)
        text += fmt::format("Left out {} more{}\n", survey.omitted - named,
                            named < survey.omissions.size() ? ", which the data command lists" : "");
    return text;
}

void print_survey(const Terminal& terminal, const Survey& survey, size_t tokens) {
    Json fields{{"documents", survey.documents}, {"conversations", survey.conversations},
                {"bytes", survey.bytes},         {"tokens", tokens},
                {"columns", Json::array()},      {"skipped", Json::array()}};
    for (const Table& table : survey.tables) {
        Json& row = fields["columns"].emplace_back(Json{{"file", table.file}, {"names", table.names}});
        for (const auto& [use, column] : table.uses) row[use] = column;
    }
    for (const Omission& omission : survey.omissions)
        fields["skipped"].push_back({{"place", omission.place}, {"reason", omission.reason}});
    if (survey.omitted > survey.omissions.size()) fields["more_skipped"] = survey.omitted - survey.omissions.size();
    const std::string kinds = survey.conversations > 0 ? fmt::format(" (conversations: {})", survey.conversations) : "";
    terminal.print(
        fields, fmt::format("{}Documents: {}{}. Bytes: {}. Tokens: about {}.", choices_and_omissions(survey, SIZE_MAX),
                            survey.documents, kinds, survey.bytes, compact_number(real(tokens))));
}

}  // namespace parrotlet::cli
