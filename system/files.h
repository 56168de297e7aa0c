// The file operations that the standard library lacks: mapping, durable writing and locking.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace parrotlet::system {

using Bytes = std::span<const std::byte>;

template <class Range>
Bytes bytes_of(const Range& range) {
    return std::as_bytes(std::span(range));
}

class Descriptor {
public:
    /// Throws, naming the file, if it cannot be opened.
    Descriptor(const std::filesystem::path& path, int flags);
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    [[nodiscard]] int number() const { return number_; }

private:
    int number_;
};

/// A whole file in memory, read-only. Copies share the mapping.
class MappedFile {
public:
    explicit MappedFile(const std::filesystem::path& path);

    [[nodiscard]] std::string_view text() const { return {values<char>().data(), size_}; }
    template <class Value>
    [[nodiscard]] std::span<const Value> values() const {
        return {static_cast<const Value*>(mapping_.get()), size_ / sizeof(Value)};
    }

    /// Lets a part that has been read leave this process's memory. Bytes that are not this file's are left alone.
    void release(Bytes part) const;

private:
    size_t size_;
    std::shared_ptr<void> mapping_;
};

/// Writes under a temporary name, syncs and renames, so that `path` is never seen half written, even after a crash.
void write_durably(const std::filesystem::path& path, const std::vector<Bytes>& parts);

/// The same, for contents that are made as they are written.
using Append = std::function<void(Bytes)>;
void write_durably(const std::filesystem::path& path, const std::function<void(const Append&)>& produce);

/// For a file that was written in another way. If `to` then exists, even after a crash, it is whole.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

/// A new, hidden folder in `parent`. It goes away again, with all that is still in it.
class TemporaryFolder {
public:
    explicit TemporaryFolder(const std::filesystem::path& parent);
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

/// An exclusive lock that ends with its holder, however the process ends.
class FileLock {
public:
    /// Null if someone else holds the lock.
    static std::unique_ptr<FileLock> try_lock(const std::filesystem::path& path);
    static bool is_held(const std::filesystem::path& path);

    explicit FileLock(const std::filesystem::path& path);

private:
    Descriptor file_;
};

}  // namespace parrotlet::system
