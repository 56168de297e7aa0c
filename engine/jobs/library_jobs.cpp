// The jobs that list, read and tidy.
#include "engine/error.h"
#include "engine/jobs/jobs.h"
#include "engine/store/run_folder.h"

namespace parrotlet {

Job perform(JobContext& job, const request::ListDevices& /*request*/) {
    job.emit(event::DevicesListed{job.workspace.devices().list()});
    co_return;
}

Job perform(JobContext& job, const request::ListRuns& /*request*/) {
    job.emit(event::RunsListed{job.workspace.library().runs()});
    co_return;
}

Job perform(JobContext& job, const request::LoadRun& request) {
    Library& library = job.workspace.library();
    const Run run = library.run(request.run);
    event::RunLoaded loaded{.run = run,
                            .samples = library.samples(run.id),
                            .checkpoints = library.checkpoints(run.id),
                            .notes = library.notes(run.id)};
    constexpr size_t page = 20'000;
    for (size_t step = request.first_step;; step = loaded.metrics.back().at.step + 1) {
        loaded.metrics = library.metrics(run.id, step, page);
        job.emit(loaded);
        if (loaded.metrics.size() < page) co_return;
        co_yield next_turn;
        throw_if_cancelled(job.stop);
    }
}

Job perform(JobContext& job, const request::SetNotes& request) {
    job.workspace.library().set_notes(request.run, request.notes);
    co_return;
}

Job perform(JobContext& job, const request::PruneRun& request) {
    Library& library = job.workspace.library();
    const Run run = library.run(request.run);
    const RunFolder folder(run.folder);
    const auto lock = folder.lock(run.name);
    const std::vector<Checkpoint> all = library.checkpoints(run.id);
    if (all.empty()) co_return;
    // If one of those that stay is damaged, the others are still needed.
    auto checking = on_worker([&] {
        folder.check_weights(all.back().at.step);
        if (&best_of(all) != &all.back()) folder.check_weights(best_of(all).at.step);
    });
    co_yield checking;
    checking.get();
    throw_if_cancelled(job.stop);
    library.prune_run(run);
}

Job perform(JobContext& job, const request::KeepCheckpoint& request) {
    if (!names_a_checkpoint(request.model)) co_return;
    const ModelLocation location = job.workspace.locate(request.model);
    const size_t step = location.checkpoint.at.step;
    if (location.run && request.model == fmt::format("{}@{}", location.name, step))
        job.workspace.library().keep_checkpoint(location.run->id, step);
}

Job perform(JobContext& job, const request::RenameRun& request) {
    Library& library = job.workspace.library();
    library.rename_run(library.run(request.run), request.name);
    co_return;
}

Job perform(JobContext& job, const request::DeleteRun& request) {
    Library& library = job.workspace.library();
    library.delete_run(library.run(request.run));
    co_return;
}

Job perform(JobContext& job, const request::ListModels& /*request*/) {
    job.emit(event::ModelsListed{job.workspace.library().models()});
    co_return;
}

Job perform(JobContext& job, const request::RemoveModel& request) {
    Library& library = job.workspace.library();
    std::vector<ImportedModel> named = library.models();
    const std::filesystem::path path = root_of_model(request.model);
    std::erase_if(named, [&](const ImportedModel& model) { return model.name != request.model && model.path != path; });
    if (named.empty()) fail("the library lists no model \"{}\"", request.model);
    if (named.size() > 1) fail("several models are called \"{}\"; give the path of one", request.model);
    library.remove_model(named.front());
    job.workspace.close_models();
    co_return;
}

Job perform(JobContext& job, const request::RenameConversation& request) {
    job.workspace.library().rename_conversation(request.conversation, request.title);
    co_return;
}

Job perform(JobContext& job, const request::ListCheckpoints& request) {
    Library& library = job.workspace.library();
    const Run run = library.run(request.run);
    const RunFolder folder(run.folder);
    event::CheckpointsListed listed{.checkpoints = library.checkpoints(run.id), .all_bytes = folder.bytes()};
    for (const Checkpoint& checkpoint : listed.checkpoints)
        listed.bytes.push_back(folder.checkpoint_bytes(checkpoint.at.step));
    job.emit(listed);
    co_return;
}

Job perform(JobContext& job, const request::LoadConversations& request) {
    job.emit(event::ConversationsLoaded{job.workspace.library().conversations(request.speaker)});
    co_return;
}

Job perform(JobContext& job, const request::DeleteConversation& request) {
    job.workspace.library().delete_conversation(request.conversation);
    co_return;
}

}  // namespace parrotlet
