#include "engine/formats/zip.h"

#include <fmt/core.h>
#include <zip.h>

#include <algorithm>

#include "engine/real.h"

namespace parrotlet {
namespace {

zip_t* open_memory(const std::string& bytes) {
    zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
    zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, nullptr);
    if (archive == nullptr) zip_source_free(source);
    return archive;
}

}  // namespace

Zip::Zip(const std::filesystem::path& path)
    : name_(path.string()),
      packed_size_(Input::of_file(path).size),
      archive_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    list_entries();
}

Zip::Zip(std::string name, std::string bytes)
    : name_(std::move(name)),
      bytes_(std::move(bytes)),
      packed_size_(bytes_.size()),
      archive_(open_memory(bytes_), zip_discard) {
    list_entries();
}

void Zip::list_entries() {
    if (!archive_) throw Unreadable(name_, "it is cut off, damaged or locked with a password; save it again");
    zip_stat_t entry;
    for (size_t index = 0; zip_stat_index(archive_.get(), index, 0, &entry) == 0; ++index) {
        std::string path = entry.name;
        std::ranges::replace(path, '\\', '/');  // As some programs on Windows write them.
        if (!path.ends_with('/')) entries_.push_back({.path = std::move(path), .size = entry.size, .index = index});
    }
    std::ranges::sort(entries_, {}, &Entry::path);
}

const Zip::Entry* Zip::find(std::string_view path) const {
    const auto found = std::ranges::lower_bound(entries_, path, {}, &Entry::path);
    return found != entries_.end() && found->path == path ? &*found : nullptr;
}

Input Zip::open(const Entry& entry) const {
    const std::string name = name_ + '/' + entry.path;
    zip_file_t* const opened = zip_fopen_index(archive_.get(), entry.index, 0);
    if (opened == nullptr)
        throw Unreadable(name, fmt::format("it cannot be unpacked ({}); unpack the archive with another program",
                                           zip_strerror(archive_.get())));
    const auto read = [file = std::shared_ptr<zip_file_t>(opened, zip_fclose), name,
                       left = entry.size](std::span<char> bytes) mutable {
        size_t done = 0;
        for (zip_int64_t count = 1; count > 0 && done < bytes.size(); done += static_cast<size_t>(count)) {
            count = zip_fread(file.get(), &bytes[done], bytes.size() - done);
            if (count < 0 || std::cmp_greater(count, left)) throw Unreadable(name, "it is damaged");
            left -= static_cast<size_t>(count);
        }
        return done;
    };
    return {.name = name, .size = entry.size, .read = read};
}

void Zip::check_expansion() const {
    constexpr double mebibyte = 1 << 20;
    double size = 0;
    for (const Entry& entry : entries_) size += real(entry.size);
    // Text packs to a tenth at best, and markup to a thirtieth.
    const double most = std::clamp(100 * real(packed_size_), 128 * mebibyte, 8192 * mebibyte);
    if (size <= most) return;
    throw Unreadable(name_, fmt::format("it unpacks to {:.0f} MiB, past the limit of {:.0f} MiB for an archive of its "
                                        "size. If that is right, unpack it first",
                                        size / mebibyte, most / mebibyte));
}

}  // namespace parrotlet
