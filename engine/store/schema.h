// Opens the library's database, and brings it up to this version's format.
#pragma once

#include <filesystem>
#include <memory>

namespace SQLite {
class Database;
class Transaction;
}  // namespace SQLite

namespace parrotlet {

/// A database from a newer version is refused, untouched. So is a damaged one that would have to be migrated.
std::unique_ptr<SQLite::Database> open_database(const std::filesystem::path& path);

bool is_damage_to_the_database(const std::exception& error);
/// Of a write to a file or the database that may succeed later, as when the disk is full.
bool is_refusal_to_write(const std::exception& error);

}  // namespace parrotlet
