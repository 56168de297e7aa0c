// Opens the library's database, and brings it up to this version's format.
#pragma once

#include <filesystem>
#include <memory>

namespace SQLite {
class Database;
class Transaction;
}  // namespace SQLite

namespace parrotlet {

/// A database from a newer version is refused, untouched.
std::unique_ptr<SQLite::Database> open_database(const std::filesystem::path& path);

}  // namespace parrotlet
