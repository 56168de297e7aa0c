// The jobs that list, read and tidy. Each takes a single turn.
#include "engine/jobs/jobs.h"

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
    job.emit(event::RunLoaded{.run = run,
                              .metrics = library.metrics(run.id),
                              .samples = library.samples(run.id),
                              .conversations = library.conversations(run.id)});
    co_return;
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

Job perform(JobContext& job, const request::DeleteConversation& request) {
    job.workspace.library().delete_conversation(request.conversation);
    co_return;
}

}  // namespace parrotlet
