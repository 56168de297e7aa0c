#include "engine/store/schema.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <thread>

#include "engine/error.h"
#include "system/files.h"

namespace parrotlet {
namespace {

/// Migration n takes format n to format n + 1. A released one never changes.
constexpr std::array migrations{R"sql(
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        folder TEXT NOT NULL,
        created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        status TEXT NOT NULL,
        device_id TEXT NOT NULL,
        device_name TEXT NOT NULL,
        settings TEXT NOT NULL,
        schedule TEXT NOT NULL,
        step INTEGER NOT NULL,
        seconds REAL NOT NULL,
        progress REAL NOT NULL
    );
    CREATE TABLE metrics (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        step INTEGER NOT NULL,
        seconds REAL NOT NULL,
        loss REAL,
        learning_rate REAL NOT NULL,
        gradient_norm REAL,
        val_loss REAL,
        val_bits_per_byte REAL,
        PRIMARY KEY (run, step)
    ) WITHOUT ROWID;
    CREATE TABLE samples (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        step INTEGER NOT NULL,
        text TEXT NOT NULL,
        PRIMARY KEY (run, step)
    );
    CREATE TABLE checkpoints (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        step INTEGER NOT NULL,
        seconds REAL NOT NULL,
        bits_per_byte REAL,
        kept INTEGER NOT NULL,
        PRIMARY KEY (run, step)
    );
    CREATE TABLE conversations (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
    );
    CREATE TABLE exchanges (
        id INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        message TEXT NOT NULL,
        reply TEXT NOT NULL
    );
    CREATE INDEX exchanges_by_conversation ON exchanges (conversation);
)sql",
                                R"sql(
    CREATE TABLE models (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL,
        path TEXT NOT NULL UNIQUE,
        downloaded INTEGER NOT NULL,
        architecture TEXT NOT NULL,
        parameters INTEGER NOT NULL,
        type TEXT NOT NULL,
        converses INTEGER NOT NULL
    );
    CREATE TABLE owned_conversations (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        run INTEGER REFERENCES runs ON DELETE CASCADE,
        model INTEGER REFERENCES models ON DELETE CASCADE,
        created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        CHECK ((run IS NULL) != (model IS NULL))
    );
    INSERT INTO owned_conversations (id, run, created) SELECT id, run, created FROM conversations;
    DROP TABLE conversations;
    ALTER TABLE owned_conversations RENAME TO conversations;
)sql",
                                R"sql(
    ALTER TABLE conversations ADD COLUMN title TEXT NOT NULL DEFAULT '';
    ALTER TABLE conversations ADD COLUMN system_prompt TEXT NOT NULL DEFAULT '';
    ALTER TABLE conversations ADD COLUMN template TEXT NOT NULL DEFAULT 'auto';
)sql",
                                R"sql(
    ALTER TABLE metrics ADD COLUMN general_loss REAL;
    ALTER TABLE metrics ADD COLUMN expert_loads TEXT;
    ALTER TABLE runs ADD COLUMN source TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE runs ADD COLUMN notes TEXT NOT NULL DEFAULT '';
    ALTER TABLE runs ADD COLUMN setbacks TEXT NOT NULL DEFAULT '[]';
)sql"};

size_t format_of(SQLite::Database& database) {
    const size_t format = database.execAndGet("PRAGMA user_version").getUInt();
    if (format > migrations.size())
        fail("{} was made by a newer Parrotlet; update this one to open it", database.getFilename());
    return format;
}

void migrate(SQLite::Database& database) {
    // Changing to WAL does not wait for another process as other statements do, so processes take turns here.
    std::unique_ptr<system::FileLock> turn;
    while (!(turn = system::FileLock::try_lock(database.getFilename() + "-lock"))) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    if (database.execAndGet("PRAGMA quick_check(1)").getString() != "ok")
        throw SQLite::Exception("it fails its check", SQLITE_CORRUPT);
    database.exec("PRAGMA journal_mode = WAL");
    database.exec("PRAGMA foreign_keys = OFF");  // Or dropping a table to remake it would empty those that refer to it.
    for (size_t format = format_of(database); format < migrations.size(); ++format) {
        SQLite::Transaction transaction(database);
        database.exec(migrations.at(format));
        database.exec(fmt::format("PRAGMA user_version = {}", format + 1));
        transaction.commit();
    }
}

bool is_one_of(const std::exception& error, std::initializer_list<int> codes) {
    const auto* of_database = dynamic_cast<const SQLite::Exception*>(&error);
    return of_database != nullptr && std::ranges::count(codes, of_database->getErrorCode()) != 0;
}

}  // namespace

bool is_damage_to_the_database(const std::exception& error) {
    return is_one_of(error, {SQLITE_CORRUPT, SQLITE_NOTADB});
}

bool is_refusal_to_write(const std::exception& error) {
    return dynamic_cast<const std::system_error*>(&error) != nullptr ||
           is_one_of(error, {SQLITE_FULL, SQLITE_READONLY, SQLITE_IOERR, SQLITE_CANTOPEN, SQLITE_BUSY});
}

std::unique_ptr<SQLite::Database> open_database(const std::filesystem::path& path) {
    constexpr int wait_for_others_ms = 30'000;
    try {
        auto database = std::make_unique<SQLite::Database>(path.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
                                                           wait_for_others_ms);
        if (format_of(*database) < migrations.size()) migrate(*database);
        database->exec("PRAGMA foreign_keys = ON");
        // Files are deleted on the strength of a commit, and some builds of SQLite do not sync one by default.
        database->exec("PRAGMA synchronous = FULL");
        return database;
    } catch (const SQLite::Exception& error) {
        if (is_damage_to_the_database(error)) throw;
        fail("cannot open the library {}: {}", path.string(), error.what());
    }
}

}  // namespace parrotlet
