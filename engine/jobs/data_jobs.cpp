// The jobs that fetch a text, and show what would be learned from it.
#include "engine/data/preparation.h"
#include "engine/data/sources.h"
#include "engine/hub/corpora.h"
#include "engine/jobs/jobs.h"

namespace parrotlet {

Job perform(JobContext& job, const request::PreviewText& request) {
    const std::optional<ModelLocation> base =
        request.base.empty() ? std::nullopt : std::optional(job.workspace.locate(request.base, false));
    event::TextRead read;
    SharedProgress progress;
    auto reading = on_worker([&] {
        read_source(request.text, read.survey, request.take, progress, job.stop);
        const std::optional<Tokenizer> tokenizer = base ? std::optional(base->read_tokenizer()) : std::nullopt;
        read.tokens = likely_tokens(read.survey, tokenizer ? &*tokenizer : nullptr);
    });
    co_yield follow(job, reading, progress);
    job.emit(read);  // Also after a failure, whose remedy may be to choose among the columns that it found.
    reading.get();
}

Job perform(JobContext& job, const request::FetchCorpus& request) {
    const std::filesystem::path folder = job.workspace.library().corpora_folder();
    SharedProgress progress;
    auto downloading = on_worker([&] { return fetch_corpus(request.name, folder, progress, job.stop); });
    co_yield follow(job, downloading, progress);
    job.emit(event::CorpusFetched{downloading.get()});
}

}  // namespace parrotlet
