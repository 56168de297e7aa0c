// The jobs that use a trained model: writing, chatting, scoring and tokenizing.
#include <cmath>

#include "engine/error.h"
#include "engine/jobs/jobs.h"
#include "engine/sample/generation.h"
#include "engine/text/text_file.h"
#include "engine/text/utf8.h"
#include "engine/train/scorer.h"

namespace parrotlet {
namespace {

/// Training waits for other jobs, so live weights stay the same for the whole reply.
Job write_reply(JobContext& job, const OpenModel& open, const Tokens& prompt, const Sampling& sampling, Reply& reply) {
    job.emit(event::ModelOpened{.step = open.step, .converses = converses(open.tokenizer)});
    std::unique_ptr<Decoder> decoder = std::move(open.idle_decoder);
    if (!decoder) decoder = std::make_unique<Decoder>(open.model);
    Generation generation(*decoder, open.tokenizer, prompt, sampling);
    while (!generation.finished() && !job.stop.stop_requested()) {
        constexpr std::chrono::milliseconds frame(15);
        std::string text = generation.advance(gpu::Clock::now() + frame);
        if (!text.empty()) job.emit(event::TextWritten{.text = std::move(text), .speed = generation.reply().speed});
        co_yield next_turn;
    }
    reply = generation.reply();
    open.idle_decoder = std::move(decoder);
}

}  // namespace

Job perform(JobContext& job, const request::Generate& request) {
    std::shared_ptr<const OpenModel> open;
    co_yield job.workspace.open_model(request.model, {.tokens = request.sampling.tokens}, job.stop, open);
    // Without a prompt it starts a document, or a line if it has seen too few documents start.
    constexpr size_t enough_documents = 50;
    const bool starts_a_line = request.prompt.empty() && open->run != 0 && open->documents_learned < enough_documents;
    const Tokens prompt = open->tokenizer.encode_prompt(starts_a_line ? "\n" : repair_utf8(request.prompt));
    Reply reply;
    co_yield write_reply(job, *open, prompt, request.sampling, reply);
    job.emit(event::Replied{.reply = reply});
}

Job perform(JobContext& job, const request::Chat& request) {
    std::shared_ptr<const OpenModel> open;
    co_yield job.workspace.open_model(request.model, {.tokens = request.sampling.tokens}, job.stop, open);
    const Tokens prompt =
        chat_prompt(open->tokenizer, request.system_prompt, request.conversation.exchanges, request.message);
    Sampling sampling = request.sampling;
    if (converses(open->tokenizer)) sampling.further_ends = {*open->tokenizer.control("<|im_end|>")};
    Reply reply;
    co_yield write_reply(job, *open, prompt, sampling, reply);

    // A conversation needs an owner, so an imported model that has one is listed.
    Library& library = job.workspace.library();
    const Speaker speaker{.run = open->run, .model = open->run == 0 ? library.add_model(open->imported).id : 0};
    const Exchange exchange{.message = repair_utf8(request.message), .reply = reply.text};
    job.emit(event::Replied{.reply = reply,
                            .conversation = library.add_exchange(speaker, request.conversation.id, exchange)});
}

Job perform(JobContext& job, const request::Evaluate& request) {
    std::error_code unreadable;  // Reading it says why.
    const size_t bytes = std::filesystem::file_size(request.file, unreadable);
    std::shared_ptr<const OpenModel> open;
    co_yield job.workspace.open_model(
        request.model, {.tokens = unreadable ? 0 : bytes / 3, .at_once = Workload().tokens}, job.stop, open);
    auto reading = on_worker([&] {
        // A run gets the line ends that it trained on, or a file saved on Windows would score far worse than its twin.
        std::string text = read_text_file(request.file, request.encoding);
        return open->tokenizer.encode(open->run != 0 ? with_unix_line_ends(std::move(text)) : std::move(text));
    });
    co_yield reading;
    const Tokens ids = reading.get();
    if (ids.size() < 2) fail("{} has fewer than two tokens, so there is nothing to predict", request.file.string());

    Scorer scorer(open->model, ids);
    while (!scorer.advance(end_of_turn())) {
        throw_if_cancelled(job.stop);
        co_yield next_turn;
    }
    const Score score = scorer.score(open->tokenizer);
    if (!std::isfinite(score.loss)) fail("the model's predictions are not finite numbers; in f16, try --precision f32");
    job.emit(event::Evaluated{.score = score, .ids = ids, .losses = scorer.losses()});
}

Job perform(JobContext& job, const request::Tokenize& request) {
    const ModelLocation location = job.workspace.locate(request.model, false);
    auto reading =
        on_worker([&] { return location.read_tokenizer().encode(read_text_file(request.file, request.encoding)); });
    co_yield reading;
    job.emit(event::Tokenized{reading.get()});
}

}  // namespace parrotlet
