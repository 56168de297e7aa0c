#include "system/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace parrotlet::system {
namespace {

[[noreturn]] void fail(const char* action, const std::filesystem::path& path) {
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(), std::string("cannot ") + action + " " + path.string());
}

struct flock whole_file() {
    return {.l_type = F_WRLCK, .l_whence = SEEK_SET};
}

void sync(const std::filesystem::path& path) {
    if (fsync(Descriptor(path, O_RDONLY).number()) != 0) fail("write", path);
}

void write_and_sync(const std::filesystem::path& path, const std::function<void(const Append&)>& produce) {
    const Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
    produce([&](Bytes rest) {
        while (!rest.empty()) {
            const ssize_t written = write(file.number(), rest.data(), rest.size());
            if (written < 0 && errno != EINTR) fail("write", path);
            if (written > 0) rest = rest.subspan(static_cast<size_t>(written));
        }
    });
    if (fsync(file.number()) != 0) fail("write", path);
}

}  // namespace

Descriptor::Descriptor(const std::filesystem::path& path, int flags)
    : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ < 0) fail("open", path);
}

Descriptor::~Descriptor() {
    close(number_);
}

MappedFile::MappedFile(const std::filesystem::path& path) {
    const Descriptor file(path, O_RDONLY);
    size_ = std::filesystem::file_size(path);
    if (size_ == 0) return;
    void* address = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (address == MAP_FAILED) fail("read", path);
    mapping_ = {address, [size = size_](void* mapping) { munmap(mapping, size); }};
}

void MappedFile::release(Bytes part) const {
    const size_t offset = std::bit_cast<std::uintptr_t>(part.data()) - std::bit_cast<std::uintptr_t>(mapping_.get());
    if (offset >= size_) return;
    // Reading one byte can map all of a large page, and with it what has been released before.
    constexpr size_t large_page = 2 << 20;
    const size_t first = offset / large_page * large_page;
    const size_t end = std::min(((offset + part.size()) / large_page + 1) * large_page, size_);
    madvise(static_cast<char*>(mapping_.get()) + first, end - first, MADV_DONTNEED);
}

void write_durably(const std::filesystem::path& path, const std::vector<Bytes>& parts) {
    write_durably(path, [&](const Append& append) { std::ranges::for_each(parts, append); });
}

void write_durably(const std::filesystem::path& path, const std::function<void(const Append&)>& produce) {
    const std::filesystem::path partial = path.string() + ".partial";
    try {
        write_and_sync(partial, produce);
    } catch (const std::exception&) {
        std::error_code ignored;
        std::filesystem::remove(partial, ignored);
        throw;
    }
    std::filesystem::rename(partial, path);
    sync(std::filesystem::absolute(path).parent_path());
}

void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
    sync(from);
    std::filesystem::rename(from, to);
}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
    std::string name = parent / ".parrotlet-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail("write in", parent);
    path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

FileLock::FileLock(const std::filesystem::path& path) : file_(path, O_RDWR | O_CREAT) {}

// These locks belong to an open file and not to a process, so two holders in one process exclude each other too.
std::unique_ptr<FileLock> FileLock::try_lock(const std::filesystem::path& path) {
    auto lock = std::make_unique<FileLock>(path);
    struct flock request = whole_file();
    if (fcntl(lock->file_.number(), F_OFD_SETLK, &request) == 0) return lock;
    if (errno != EAGAIN && errno != EACCES) fail("lock", path);
    return nullptr;
}

bool FileLock::is_held(const std::filesystem::path& path) {
    if (!std::filesystem::exists(path)) return false;
    const Descriptor file(path, O_RDONLY);
    struct flock request = whole_file();
    return fcntl(file.number(), F_OFD_GETLK, &request) == 0 && request.l_type != F_UNLCK;
}

}  // namespace parrotlet::system
