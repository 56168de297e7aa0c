// The jobs that use a trained model: writing, chatting, inspecting, scoring and tokenizing.
#include <cmath>

#include "engine/error.h"
#include "engine/jobs/jobs.h"
#include "engine/sample/generation.h"
#include "engine/sample/inspector.h"
#include "engine/store/run_folder.h"
#include "engine/text/infill.h"
#include "engine/text/text_file.h"
#include "engine/text/utf8.h"
#include "engine/train/scorer.h"

namespace parrotlet {
namespace {

struct Writing {
    Prompt prompt;
    Sampling sampling;
    Tokens beginning;
    bool explains = false;
    bool converses = false;
};

/// It leaves room for a reply, up to a quarter of the context. A longer one rolls the cache.
size_t longest_prompt(const OpenModel& open, const Sampling& sampling) {
    const size_t context = open.model.config().context;
    return context - std::min(sampling.tokens, context / 4);
}

Prompt gap_prompt(const OpenModel& open, const std::string& before, const std::string& after,
                  const Sampling& sampling) {
    return infill_prompt(open.tokenizer, before, after, longest_prompt(open, sampling),
                         open.settings.infill ? GapOrder::suffix_first : GapOrder::prefix_first);
}

/// Training waits for other jobs, so live weights stay the same for the whole reply.
Job write_reply(JobContext& job, const OpenModel& open, const Writing& writing, Reply& reply) {
    std::unique_ptr<Decoder> decoder = std::move(open.idle_decoder);
    if (!decoder) decoder = std::make_unique<Decoder>(open.model);
    Generation generation(*decoder, open.tokenizer, writing.prompt, writing.sampling, writing.beginning);
    if (writing.explains) generation.record_choices();
    job.emit(event::ModelOpened{.step = open.step,
                                .converses = writing.converses,
                                .forgotten = writing.prompt.forgotten,
                                .cuts_message = writing.prompt.cuts_message});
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
    const bool starts_a_line = request.prompt.empty() && open->run != 0 && !open->settings.is_fine_tuning() &&
                               open->settings.text.documents < enough_documents;
    Writing writing{.sampling = request.sampling, .converses = converses(open->tokenizer)};
    if (request.suffix) {
        writing.prompt = gap_prompt(*open, request.prompt, *request.suffix, request.sampling);
    } else {
        writing.prompt.tokens = open->tokenizer.encode_prompt(starts_a_line ? "\n" : repair_utf8(request.prompt));
    }
    Reply reply;
    co_yield write_reply(job, *open, writing, reply);
    job.emit(event::Replied{.reply = reply});
}

Job perform(JobContext& job, const request::Chat& request) {
    std::shared_ptr<const OpenModel> open;
    co_yield job.workspace.open_model(request.model, {.tokens = request.sampling.tokens}, job.stop, open);
    const Tokenizer& tokenizer = open->tokenizer;
    const Dialogue& dialogue = request.conversation.dialogue;

    Writing writing{.sampling = request.sampling, .beginning = request.beginning, .explains = request.explains};
    if (request.suffix) {
        writing.prompt = gap_prompt(*open, request.message, *request.suffix, request.sampling);
    } else {
        writing.prompt = chat_prompt(tokenizer, dialogue, request.message, longest_prompt(*open, request.sampling));
        writing.converses = resolve(dialogue.format, tokenizer) != ChatTemplate::plain;
    }
    Reply reply;
    co_yield write_reply(job, *open, writing, reply);
    if (request.sampling.tokens == 0) {  // Nothing was said, so there is nothing to store.
        job.emit(event::Replied{.reply = reply, .conversation = request.conversation.id});
        co_return;
    }

    if (request.replaced && reply.text.empty()) throw_if_cancelled(job.stop);  // The old reply stays.

    // A conversation needs an owner, so an imported model that has one is listed.
    Library& library = job.workspace.library();
    const Speaker speaker{.run = open->run, .model = open->run == 0 ? library.add_model(open->imported).id : 0};
    const Exchange exchange{.message = repair_utf8(request.message), .reply = reply.text + request.suffix.value_or("")};
    job.emit(event::Replied{
        .reply = reply,
        .conversation = library.add_exchange(speaker, request.conversation, exchange, request.replaced)});
}

Job perform(JobContext& job, const request::Explain& request) {
    std::shared_ptr<const OpenModel> open;
    co_yield job.workspace.open_model(request.model, {.tokens = Sampling().tokens}, job.stop, open);
    Dialogue earlier = request.dialogue;
    const Exchange last = earlier.exchanges.at(earlier.exchanges.size() - 1);
    earlier.exchanges.pop_back();
    Writing writing{.beginning = open->tokenizer.encode(last.reply), .explains = true};
    writing.sampling.tokens = 0;
    writing.prompt = chat_prompt(open->tokenizer, earlier, last.message,
                                 longest_prompt(*open, {.tokens = writing.beginning.size()}));
    Reply reply;
    co_yield write_reply(job, *open, writing, reply);
    job.emit(event::Replied{.reply = reply});
}

Job perform(JobContext& job, const request::Inspect& request) {
    std::shared_ptr<const OpenModel> open;
    co_yield job.workspace.open_model(request.model, {.tokens = Inspection::most_tokens}, job.stop, open);
    if (request.text.empty()) fail("there is no text to inspect");
    Inspector inspector(open->model, open->tokenizer, open->tokenizer.encode_prompt(repair_utf8(request.text)));
    while (!inspector.advance(end_of_turn())) {
        throw_if_cancelled(job.stop);
        co_yield next_turn;
    }
    job.emit(event::Inspected{.step = open->step, .inspection = std::make_shared<Inspection>(inspector.take_result())});
}

Job perform(JobContext& job, const request::DescribeModel& request) {
    const ModelLocation location = job.workspace.locate(request.model, false);
    auto reading = on_worker([&] {
        event::ModelDescribed described{.config =
                                            location.run ? location.run->settings.model : location.read().config()};
        const Tokenizer tokenizer = location.read_tokenizer();
        for (size_t token = 0; token < tokenizer.size(); ++token)
            described.tokens.push_back(legible(tokenizer, static_cast<Token>(token)));
        return described;
    });
    co_yield reading;
    job.emit(reading.get());
}

Job perform(JobContext& job, const request::FindCopies& request) {
    const Run run = job.workspace.library().run(request.run);
    auto finding = on_worker([&] {
        const RunFolder folder(run.folder);
        const Tokenizer tokenizer = folder.read_tokenizer(run.settings);
        const StoredText text = folder.read_tokens(TextPart::training, tokenizer.size());
        return find_copies(request.text, text.marked(), tokenizer, job.stop);
    });
    co_yield finding;
    job.emit(event::CopiesFound{finding.get()});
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
    if (!std::isfinite(score.loss)) refuse_predictions();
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
