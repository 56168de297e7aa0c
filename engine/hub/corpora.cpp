#include "engine/hub/corpora.h"

#include <algorithm>

#include "engine/error.h"
#include "engine/hub/download.h"
#include "system/files.h"

namespace parrotlet {

std::filesystem::path fetch_corpus(const std::string& name, const std::filesystem::path& folder,
                                   SharedProgress& progress, const std::stop_token& stop) {
    const auto* corpus = std::ranges::find(public_corpora, name, &PublicCorpus::name);
    if (corpus == public_corpora.end()) fail("there is no corpus called \"{}\"; the corpora command lists them", name);
    const std::filesystem::path path = folder / (name + ".txt");
    std::filesystem::create_directories(folder);
    const auto lock = system::FileLock::try_lock(folder / ('.' + name + ".lock"));
    if (!lock) fail("{} is being downloaded already", corpus->title);
    if (std::filesystem::exists(path)) return path;

    const std::string mirror = from_environment("PARROTLET_CORPUS_MIRROR", "");
    const std::string usual = (corpus->address.starts_with('/') ? hub_endpoint() : "") + std::string(corpus->address);
    const RemoteFile file{.url = mirror.empty() ? usual : fmt::format("{}/{}.txt", mirror, name),
                          .name = std::string(corpus->title),
                          .checksum = std::string(corpus->sha256)};
    const HttpReply reply = download(file, path, {.total = corpus->bytes}, progress, stop);
    if (!reply.has_all()) fail("{} answered with the error {}; try again later", file.url, reply.status);
    return path;
}

}  // namespace parrotlet
