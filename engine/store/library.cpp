#include "engine/store/library.h"

#include <SQLiteCpp/SQLiteCpp.h>

#include <cmath>
#include <set>

#include "engine/error.h"
#include "engine/store/run_folder.h"
#include "engine/store/settings_json.h"
#include "engine/text/text_file.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

using nlohmann::json;

template <class Value>
void bind_value(SQLite::Statement& statement, int index, const Value& value) {
    if constexpr (requires { value.has_value(); }) {
        if (value) bind_value(statement, index, *value);  // Else it stays NULL.
    } else if constexpr (std::is_integral_v<Value>) {
        statement.bind(index, static_cast<std::int64_t>(value));
    } else {
        statement.bind(index, value);
    }
}

/// A statement with its parameters, which come in order.
struct Query : SQLite::Statement {
    template <class... Values>
    Query(const SQLite::Database& database, const char* sql, const Values&... values) : Statement(database, sql) {
        with(values...);
    }

    template <class... Values>
    Query& with(const Values&... values) {
        reset();
        clearBindings();
        [[maybe_unused]] int index = 0;  // NOLINT(misc-const-correctness): it is, only when there are no values
        (bind_value(*this, ++index, values), ...);
        return *this;
    }

    std::string text(int column) { return getColumn(column).getString(); }
    size_t count(int column) { return static_cast<size_t>(getColumn(column).getInt64()); }
    /// SQLite stores NaN as NULL.
    double number(int column) { return optional_number(column).value_or(NAN); }
    std::optional<double> optional_number(int column) {
        return isColumnNull(column) ? std::nullopt : std::optional(getColumn(column).getDouble());
    }
    Moment moment(int column) { return {.step = count(column), .seconds = number(column + 1)}; }
};

/// While one lives, commits do not wait for the disk. SQLite changes that only outside a transaction.
class Unsynced {
public:
    explicit Unsynced(SQLite::Database& database) : database_(database) {
        database_.exec("PRAGMA synchronous = NORMAL");
    }
    Unsynced(const Unsynced&) = delete;
    Unsynced& operator=(const Unsynced&) = delete;
    ~Unsynced() { database_.tryExec("PRAGMA synchronous = FULL"); }

private:
    SQLite::Database& database_;
};

std::vector<Metric> metrics_where(const SQLite::Database& database, const std::string& condition,
                                  const auto&... values) {
    const std::string sql =
        "SELECT step, seconds, loss, learning_rate, gradient_norm, val_loss, val_bits_per_byte, general_loss,"
        " expert_loads FROM metrics WHERE " +
        condition;
    std::vector<Metric> metrics;
    for (Query query(database, sql.c_str(), values...); query.executeStep();) {
        Metric& metric = metrics.emplace_back(Metric{.at = query.moment(0),
                                                     .loss = query.number(2),
                                                     .learning_rate = query.number(3),
                                                     .gradient_norm = query.number(4),
                                                     .general_loss = query.optional_number(7)});
        if (!query.isColumnNull(5)) metric.validation = {.loss = query.number(5), .bits_per_byte = query.number(6)};
        if (!query.isColumnNull(8)) json::parse(query.text(8)).get_to(metric.expert_loads);
    }
    return metrics;
}

std::unique_ptr<system::FileLock> lock_if_there(const Run& run) {
    return std::filesystem::exists(run.folder) ? RunFolder(run.folder).lock(run.name) : nullptr;
}

}  // namespace

std::string name_of(RunStatus status) {
    return json(status);
}

bool names_a_checkpoint(std::string_view name) {
    const size_t at = name.rfind('@');
    return at != std::string_view::npos &&
           (name.ends_with("@last") || name.find_first_not_of("0123456789", at + 1) == std::string_view::npos);
}

const Checkpoint& best_of(const std::vector<Checkpoint>& checkpoints) {
    return *std::ranges::min_element(checkpoints.rbegin(), checkpoints.rend(), {}, [](const Checkpoint& checkpoint) {
        return checkpoint.bits_per_byte.value_or(INFINITY);
    });
}

Library::Library(const std::filesystem::path& home)
    : runs_folder_(std::filesystem::weakly_canonical(std::filesystem::absolute(home)) / "runs") {
    std::error_code error;
    std::filesystem::create_directories(runs_folder_, error);
    if (error) fail("cannot keep runs in {}: {}", home.string(), error.message());
    database_ = open_database(home / "library.sqlite");
}

Library::~Library() = default;

std::vector<Run> Library::runs_named(const std::optional<std::string>& name) {
    std::vector<Run> runs;
    Query query(*database_,
                "SELECT id, name, folder, status, device_id, device_name, settings, schedule, step, seconds, progress,"
                " (SELECT min(bits_per_byte) FROM checkpoints WHERE run = id), source, setbacks"
                " FROM runs WHERE ?1 IS NULL OR name = ?1 ORDER BY id DESC",
                name);
    while (query.executeStep()) {
        Run run{.id = query.getColumn(0).getInt64(),
                .name = query.text(1),
                .folder = runs_folder_ / query.text(2),
                .status = json(query.text(3)),
                .device_id = query.text(4),
                .device_name = query.text(5),
                .source = json::parse(query.text(12)),
                .settings = json::parse(query.text(6)),
                .schedule = json::parse(query.text(7)),
                .now = query.moment(8),
                .progress = query.number(10),
                .best_bits_per_byte = query.optional_number(11),
                .setbacks = json::parse(query.text(13))};
        if (run.status == RunStatus::training && !RunFolder(run.folder).is_locked())
            run.status = RunStatus::interrupted;
        runs.push_back(std::move(run));
    }
    return runs;
}

std::vector<Run> Library::runs() {
    return runs_named(std::nullopt);
}

std::optional<Run> Library::find_run(const std::string& name) {
    const std::vector<Run> found = runs_named(name);
    return found.empty() ? std::nullopt : std::optional(found.front());
}

Run Library::run(const std::string& name) {
    if (std::optional<Run> found = find_run(name)) return *found;
    fail("there is no run called \"{}\"", name);
}

void Library::check_new_name(const std::string& name) {
    constexpr size_t longest = 400;
    if (is_blank(name)) fail("a run needs a name");
    if (name.size() > longest) fail("a run's name can have at most {} bytes", longest);
    if (name != repair_utf8(name) || std::ranges::any_of(name, [](unsigned char byte) { return byte < ' '; })) {
        fail("a run's name must be one line of text");
    }
    if (find_run(name)) fail("there is already a run called \"{}\"; choose another name", name);
    if (names_a_checkpoint(name) && find_run(name.substr(0, name.rfind('@'))))
        fail("\"{}\" stands for a checkpoint of another run; choose another name", name);
}

void Library::remove_unfinished_folders() {
    std::set<std::filesystem::path> known;
    for (Query query(*database_, "SELECT folder FROM runs"); query.executeStep();) known.insert(query.text(0));
    for (const std::filesystem::path& folder : std::filesystem::directory_iterator(runs_folder_)) {
        if (!known.contains(folder.filename())) RunFolder(folder).remove_if_abandoned();
    }
}

RunId Library::add_run(const Run& run) {
    Query insert(
        *database_,
        "INSERT INTO runs (name, folder, status, device_id, device_name, settings, schedule, step, seconds, progress,"
        " source) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?) ON CONFLICT (name) DO NOTHING",
        run.name, run.folder.filename().string(), name_of(run.status), run.device_id, run.device_name,
        json(run.settings).dump(), json(run.schedule).dump(), run.now.step, run.now.seconds,
        json(run.source).dump(-1, ' ', false, json::error_handler_t::replace));
    if (insert.exec() == 0) fail("another program has just made a run called \"{}\"; choose another name", run.name);
    return database_->getLastInsertRowid();
}

RunId Library::add_fork(const Run& run, RunId parent, const Checkpoint& checkpoint) {
    SQLite::Transaction transaction(*database_);
    const RunId id = add_run(run);
    for (const char* copy :
         {"INSERT INTO metrics SELECT ?1, step, seconds, loss, learning_rate, gradient_norm, val_loss,"
          " val_bits_per_byte, general_loss, expert_loads FROM metrics WHERE run = ?2 AND step <= ?3",
          "INSERT INTO samples SELECT ?1, step, text FROM samples WHERE run = ?2 AND step <= ?3",
          "INSERT INTO checkpoints SELECT ?1, step, seconds, bits_per_byte, 0 FROM checkpoints WHERE run = ?2 AND step "
          "= ?3"})
        Query(*database_, copy, id, parent, checkpoint.at.step).exec();
    if (checkpoints(id).empty()) fail("that checkpoint has just been replaced by a newer one; try again");
    transaction.commit();
    return id;
}

void Library::set_notes(RunId run, const std::string& notes) {
    Query(*database_, "UPDATE runs SET notes = ? WHERE id = ?", notes, run).exec();
}

std::string Library::notes(RunId run) {
    Query query(*database_, "SELECT notes FROM runs WHERE id = ?", run);
    return query.executeStep() ? query.text(0) : std::string();
}

void Library::rename_run(const Run& run, const std::string& name) {
    if (name == run.name) return;
    const auto lock = lock_if_there(run);
    check_new_name(name);
    Query(*database_, "UPDATE runs SET name = ? WHERE id = ?", name, run.id).exec();
}

void Library::delete_run(const Run& run) {
    const auto lock = lock_if_there(run);
    Query(*database_, "DELETE FROM runs WHERE id = ?", run.id).exec();
    std::filesystem::remove_all(run.folder);
}

void Library::prune_run(const Run& run) {
    SQLite::Transaction transaction(*database_);
    Query(*database_, "UPDATE checkpoints SET kept = 0 WHERE run = ?", run.id).exec();
    drop_spare_checkpoints(run, 1, transaction);
}

void Library::update_run(const Run& run, const std::vector<Metric>& metrics, const std::vector<Sample>& samples) {
    // Several times a second, so it is not synced. The next checkpoint's record syncs it too.
    const Unsynced unsynced(*database_);
    SQLite::Transaction transaction(*database_);
    Query(
        *database_,
        "UPDATE runs SET status = ?, device_id = ?, device_name = ?, settings = ?, schedule = ?, step = ?, seconds = ?,"
        " progress = ?, setbacks = ? WHERE id = ?",
        name_of(run.status), run.device_id, run.device_name, json(run.settings).dump(), json(run.schedule).dump(),
        run.now.step, run.now.seconds, run.progress, json(run.setbacks).dump(), run.id)
        .exec();
    Query add_metric(*database_, "REPLACE INTO metrics VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    for (const Metric& metric : metrics) {
        const Score score = metric.validation.value_or(Score{.loss = NAN, .bits_per_byte = NAN});
        const auto loads = metric.expert_loads.empty() ? std::nullopt : std::optional(json(metric.expert_loads).dump());
        add_metric
            .with(run.id, metric.at.step, metric.at.seconds, metric.loss, metric.learning_rate, metric.gradient_norm,
                  score.loss, score.bits_per_byte, metric.general_loss, loads)
            .exec();
    }
    for (const Sample& sample : samples) {
        Query(*database_, "REPLACE INTO samples VALUES (?, ?, ?)", run.id, sample.step, sample.text).exec();
    }
    transaction.commit();
}

void Library::rewind(RunId run, size_t step) {
    for (const char* table : {"checkpoints", "metrics", "samples"})
        Query(*database_, fmt::format("DELETE FROM {} WHERE run = ? AND step > ?", table).c_str(), run, step).exec();
}

std::vector<Metric> Library::metrics(RunId run, size_t first_step, size_t most) {
    return metrics_where(*database_, "run = ? AND step >= ? ORDER BY step LIMIT ?", run, first_step, most);
}

std::vector<Metric> Library::tests(RunId run) {
    return metrics_where(*database_, "run = ? AND coalesce(val_loss, general_loss) IS NOT NULL ORDER BY step", run);
}

std::vector<Sample> Library::samples(RunId run) {
    std::vector<Sample> samples;
    Query query(*database_, "SELECT step, text FROM samples WHERE run = ? ORDER BY step", run);
    while (query.executeStep()) samples.push_back({.step = query.count(0), .text = query.text(1)});
    return samples;
}

void Library::add_checkpoint(const Run& run, const Checkpoint& checkpoint) {
    SQLite::Transaction transaction(*database_);
    Query(*database_,
          "INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (run, step)"
          " DO UPDATE SET seconds = ?3, bits_per_byte = coalesce(?4, bits_per_byte), kept = kept OR ?5",
          run.id, checkpoint.at.step, checkpoint.at.seconds, checkpoint.bits_per_byte, checkpoint.kept)
        .exec();
    if (!run.settings.validation_judges())
        Query(*database_, "UPDATE checkpoints SET bits_per_byte = NULL WHERE run = ? AND step < ?", run.id,
              checkpoint.at.step)
            .exec();
    drop_spare_checkpoints(run, 2, transaction);
}

void Library::keep_checkpoint(RunId run, size_t step) {
    Query(*database_, "UPDATE checkpoints SET kept = 1 WHERE run = ? AND step = ?", run, step).exec();
}

/// The records go before the files, so that none ever names a file that is gone.
void Library::drop_spare_checkpoints(const Run& run, std::ptrdiff_t latest_to_keep, SQLite::Transaction& transaction) {
    const std::vector<Checkpoint> all = checkpoints(run.id);
    if (all.empty()) return;
    const Checkpoint& best = best_of(all);
    std::vector<size_t> remaining;
    for (const Checkpoint& each : all) {
        if (each.kept || &each == &best || &all.back() - &each < latest_to_keep) {
            remaining.push_back(each.at.step);
        } else {
            Query(*database_, "DELETE FROM checkpoints WHERE run = ? AND step = ?", run.id, each.at.step).exec();
        }
    }
    transaction.commit();
    RunFolder(run.folder).keep_only(remaining);
}

std::vector<Checkpoint> Library::checkpoints(RunId run) {
    std::vector<Checkpoint> checkpoints;
    Query query(*database_, "SELECT step, seconds, bits_per_byte, kept FROM checkpoints WHERE run = ? ORDER BY step",
                run);
    while (query.executeStep()) {
        checkpoints.push_back(
            {.at = query.moment(0), .bits_per_byte = query.optional_number(2), .kept = query.count(3) != 0});
    }
    return checkpoints;
}

std::vector<ImportedModel> Library::models() {
    std::vector<ImportedModel> models;
    Query query(
        *database_,
        "SELECT id, name, path, downloaded, architecture, parameters, type, converses FROM models ORDER BY id DESC");
    while (query.executeStep()) {
        // The path of a download is relative, so that the library can be moved.
        models.push_back({.id = query.getColumn(0).getInt64(),
                          .name = query.text(1),
                          .path = models_folder() / query.text(2),
                          .downloaded = query.count(3) != 0,
                          .architecture = query.text(4),
                          .parameters = query.count(5),
                          .type = query.text(6),
                          .converses = query.count(7) != 0});
    }
    return models;
}

ImportedModel Library::add_model(const ImportedModel& model) {
    const bool is_ours = model.path.parent_path() == models_folder();
    Query(*database_,
          "INSERT INTO models (name, path, downloaded, architecture, parameters, type, converses) VALUES (?1, ?2, ?3, "
          "?4, ?5, ?6, ?7)"
          " ON CONFLICT (path) DO UPDATE SET name = iif(?3, ?1, name), downloaded = downloaded OR ?3, architecture = "
          "?4, parameters = ?5, type = ?6, converses = ?7",
          repair_utf8(model.name), (is_ours ? model.path.filename() : model.path).string(), is_ours && model.downloaded,
          model.architecture, model.parameters, model.type, model.converses)
        .exec();
    const std::vector<ImportedModel> all = models();
    const auto stored = std::ranges::find(all, model.path, &ImportedModel::path);
    if (stored == all.end()) fail("another program has just removed {}", model.name);
    return *stored;
}

void Library::remove_model(const ImportedModel& model) {
    Query(*database_, "DELETE FROM models WHERE id = ?", model.id).exec();
    if (model.downloaded) std::filesystem::remove_all(models_folder() / model.path.filename());
}

std::vector<Conversation> Library::conversations(Speaker speaker) {
    std::vector<Conversation> conversations;
    // CROSS keeps the tables in this order, so that the exchanges of other models are not visited.
    Query query(*database_,
                "SELECT conversation, message, reply, title, system_prompt, template FROM conversations"
                " CROSS JOIN exchanges ON conversations.id = conversation"
                " WHERE run = ? OR model = ? ORDER BY conversations.id, exchanges.id",
                speaker.run, speaker.model);
    while (query.executeStep()) {
        const std::int64_t id = query.getColumn(0).getInt64();
        if (conversations.empty() || conversations.back().id != id) {
            const auto format =
                static_cast<size_t>(std::ranges::find(template_names, query.text(5)) - template_names.begin());
            conversations.push_back({.id = id,
                                     .title = query.text(3),
                                     .dialogue = {.format = static_cast<ChatTemplate>(format % template_names.size()),
                                                  .system_prompt = query.text(4)}});
        }
        conversations.back().dialogue.exchanges.push_back({.message = query.text(1), .reply = query.text(2)});
    }
    return conversations;
}

std::int64_t Library::add_exchange(Speaker speaker, const Conversation& conversation, const Exchange& exchange,
                                   const std::optional<Exchange>& replaced) {
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    if (!Query(*database_, "SELECT 1 FROM runs WHERE id = ? UNION SELECT 1 FROM models WHERE id = ?", speaker.run,
               speaker.model)
             .executeStep())
        fail("the model has just been deleted, so its reply is not kept");
    const Dialogue& dialogue = conversation.dialogue;
    const std::string format(template_names.at(static_cast<size_t>(dialogue.format)));
    std::int64_t id = conversation.id;
    Query insertion(*database_, "INSERT INTO exchanges (conversation, message, reply) VALUES (?, ?, ?)");
    if (Query(*database_, "UPDATE conversations SET system_prompt = ?, template = ? WHERE id = ?",
              dialogue.system_prompt, format, id)
            .exec() == 0) {
        Query(*database_,
              "INSERT INTO conversations (run, model, title, system_prompt, template) VALUES (nullif(?, 0), nullif(?, "
              "0), ?, ?, ?)",
              speaker.run, speaker.model, conversation.title, dialogue.system_prompt, format)
            .exec();
        id = database_->getLastInsertRowid();
        for (const Exchange& earlier : dialogue.exchanges) insertion.with(id, earlier.message, earlier.reply).exec();
    }
    // By its text, since another process may have added to the conversation.
    const bool has_replaced =
        replaced && id == conversation.id &&
        Query(*database_,
              "UPDATE exchanges SET message = ?, reply = ? WHERE id ="
              " (SELECT max(id) FROM exchanges WHERE conversation = ? AND message = ? AND reply = ?)",
              exchange.message, exchange.reply, id, replaced->message, replaced->reply)
                .exec() != 0;
    if (!has_replaced) insertion.with(id, exchange.message, exchange.reply).exec();
    transaction.commit();
    return id;
}

void Library::rename_conversation(std::int64_t conversation, const std::string& title) {
    Query(*database_, "UPDATE conversations SET title = ? WHERE id = ?", title, conversation).exec();
}

void Library::delete_conversation(std::int64_t conversation) {
    Query(*database_, "DELETE FROM conversations WHERE id = ?", conversation).exec();
}

}  // namespace parrotlet
