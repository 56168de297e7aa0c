// What each command does with its request, and how it prints the result.
#pragma once

#include "engine/jobs/requests.h"

namespace parrotlet::cli {

/// A command line, once it is parsed.
struct Invocation {
    std::filesystem::path home;
    bool json = false;
    Request request;
    bool per_token = false;             ///< For `eval`.
    bool prints_documents = false;      ///< For `data`.
    bool timings = false;               ///< For a reply, whose JSON is otherwise the same each time.
    std::vector<std::string> messages;  ///< For `chat`, which without any reads them from standard input.
};

void execute(const Invocation& invocation);

}  // namespace parrotlet::cli
