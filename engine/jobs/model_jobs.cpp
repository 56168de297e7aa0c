// The jobs that use a trained model: writing, chatting, scoring and tokenizing.
#include "engine/error.h"
#include "engine/jobs/jobs.h"
#include "engine/sample/generation.h"
#include "engine/text/text_file.h"
#include "engine/text/utf8.h"
#include "engine/train/scorer.h"

namespace parrotlet {
namespace {

/// Training waits for other jobs, so live weights stay the same for the whole reply.
Job write_reply(JobContext& job, const OpenModel& open, const std::string& prompt, const Sampling& sampling,
                Reply& reply) {
    job.emit(event::ModelOpened{open.step});
    Decoder decoder(open.model);
    // Without a prompt it starts a document, or a line if it has seen too few documents start.
    constexpr size_t enough_documents = 50;
    const bool starts_a_line = prompt.empty() && open.documents_learned < enough_documents;
    Generation generation(decoder, open.tokenizer, open.tokenizer.encode(starts_a_line ? "\n" : repair_utf8(prompt)),
                          sampling);
    while (!generation.finished() && !job.stop.stop_requested()) {
        std::string text;
        const auto deadline = gpu::Clock::now() + std::chrono::milliseconds(15);  // About once a frame.
        do {
            text += generation.advance();
        } while (!generation.finished() && gpu::Clock::now() < deadline);
        if (!text.empty()) job.emit(event::TextWritten{std::move(text)});
        co_yield next_turn;
    }
    reply = generation.reply();
}

/// A token carries the space before its word, so a model has hardly ever seen a space on its own.
std::string without_trailing_spaces(const std::string& text) {
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// A model trained on plain text knows no turns. It reads the conversation as one text, which it continues.
std::string running_text(const request::Chat& chat) {
    std::string text = chat.system_prompt.empty() ? "" : chat.system_prompt + '\n';
    for (const Exchange& exchange : chat.conversation.exchanges) {
        text += without_trailing_spaces(exchange.message) + exchange.reply;
        if (!text.ends_with('\n')) text += '\n';
    }
    return text + without_trailing_spaces(chat.message);
}

}  // namespace

Job perform(JobContext& job, const request::Generate& request) {
    const auto open = job.workspace.open_model(request.model, request.sampling.tokens);
    Reply reply;
    co_yield write_reply(job, *open, request.prompt, request.sampling, reply);
    job.emit(event::Replied{.reply = reply});
}

Job perform(JobContext& job, const request::Chat& request) {
    const auto open = job.workspace.open_model(request.model, request.sampling.tokens);
    const std::string prompt = running_text(request);
    Reply reply;
    co_yield write_reply(job, *open, prompt, request.sampling, reply);
    const Exchange exchange{.message = repair_utf8(request.message), .reply = reply.text};
    job.emit(event::Replied{
        .reply = reply,
        .conversation = job.workspace.library().add_exchange(open->run, request.conversation.id, exchange)});
}

Job perform(JobContext& job, const request::Evaluate& request) {
    std::error_code unreadable;  // Reading it says why.
    const size_t bytes = std::filesystem::file_size(request.file, unreadable);
    const auto open = job.workspace.open_model(request.model, unreadable ? 0 : bytes / 3, Workload().tokens);
    auto reading = on_worker([&] {
        // With the line ends that training saw, or a file saved on Windows would score far worse than its twin.
        return open->tokenizer.encode(with_unix_line_ends(read_text_file(request.file, request.encoding)));
    });
    co_yield reading;
    const Tokens ids = reading.get();
    if (ids.size() < 2) fail("{} is a single token, so there is nothing to predict", request.file.string());

    Scorer scorer(open->model, ids);
    while (!scorer.advance(end_of_turn())) {
        throw_if_cancelled(job.stop);
        co_yield next_turn;
    }
    job.emit(event::Evaluated{.score = scorer.score(open->tokenizer), .ids = ids, .losses = scorer.losses()});
}

Job perform(JobContext& job, const request::Tokenize& request) {
    const Tokenizer tokenizer = job.workspace.open_tokenizer(request.model);
    auto reading = on_worker([&] { return tokenizer.encode(read_text_file(request.file, request.encoding)); });
    co_yield reading;
    job.emit(event::Tokenized{reading.get()});
}

}  // namespace parrotlet
