#include "engine/hub/download.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <fstream>

#include "engine/error.h"
#include "system/files.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;

/// Forty digits are Git's SHA-1, which covers a heading too, and sixty-four a plain SHA-256. Any other is no checksum.
bool has_checksum(const fs::path& path, const std::string& checksum) {
    if (checksum.size() != 40 && checksum.size() != 64) return true;
    const system::MappedFile file(path);
    const bool is_git = checksum.size() == 40;
    const std::string heading = is_git ? fmt::format("blob {}", file.text().size()) + '\0' : "";
    const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    EVP_DigestInit(digest.get(), is_git ? EVP_sha1() : EVP_sha256());
    for (const std::string_view part : {std::string_view(heading), file.text()})
        EVP_DigestUpdate(digest.get(), part.data(), part.size());
    std::vector<unsigned char> sum(checksum.size() / 2);
    EVP_DigestFinal(digest.get(), sum.data(), nullptr);
    return fmt::format("{:02x}", fmt::join(sum, "")) == checksum;
}

HttpReply append_the_rest(const RemoteFile& remote, const fs::path& path, const std::function<void(size_t)>& report,
                          const std::stop_token& stop) {
    std::ofstream file;
    const auto receive = [&](size_t offset, std::string_view bytes) {
        if (!file.is_open()) file.open(path, std::ios::binary | (offset == 0 ? std::ios::trunc : std::ios::app));
        if (remote.bytes != 0 && offset + bytes.size() > remote.bytes)
            fail("{} is longer than the hub says", remote.name);
        if (!file.write(bytes.data(), static_cast<std::streamsize>(bytes.size())).flush())
            fail("cannot write {}; is the disk full?", path.string());
        report(offset + bytes.size());
    };
    const HttpReply reply = fetch({.url = remote.url,
                                   .token = remote.token,
                                   .first_byte = fs::exists(path) ? fs::file_size(path) : 0,
                                   .receive = receive,
                                   .stop = stop});
    if (reply.succeeded() && !file.is_open()) file.open(path);  // It is empty.
    return reply;
}

}  // namespace

fs::path unfinished_path(const fs::path& path) {
    return path.string() + ".unfinished";
}

HttpReply download(const RemoteFile& file, const fs::path& path, Progress so_far, SharedProgress& progress,
                   const std::stop_token& stop) {
    const fs::path unfinished = unfinished_path(path);
    const auto report = [&](const char* activity, size_t bytes) {
        progress.set({.activity = activity + path.filename().string(),
                      .done = so_far.done + bytes,
                      .total = so_far.total,
                      .in_bytes = true});
    };
    for (bool is_resumed = fs::exists(unfinished);; is_resumed = false) {
        const HttpReply reply =
            append_the_rest(file, unfinished, [&](size_t bytes) { report("Downloading ", bytes); }, stop);
        if (!reply.has_all()) return reply;
        report("Checking ", fs::file_size(unfinished));
        if (has_checksum(unfinished, file.checksum.empty() ? reply.linked_etag : file.checksum)) {
            system::rename_durably(unfinished, path);
            return reply;
        }
        fs::remove(unfinished);
        if (!is_resumed) fail("{} arrived with the wrong checksum; try again", file.name);
    }
}

std::string from_environment(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string hub_endpoint() {
    std::string endpoint = from_environment("HF_ENDPOINT", "https://huggingface.co");
    while (endpoint.ends_with('/')) endpoint.pop_back();
    return endpoint;
}

}  // namespace parrotlet
