#include "engine/hub/hub.h"

#include <fmt/format.h>

#include <regex>

#include "engine/formats/hf_config.h"
#include "engine/formats/hf_folder.h"
#include "engine/formats/hf_tokenizer.h"
#include "engine/formats/reading.h"
#include "engine/hub/download.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

class Download {
public:
    Download(std::string repository, fs::path folder, SharedProgress& progress, std::stop_token stop)
        : repository_(std::move(repository)), folder_(std::move(folder)), progress_(progress), stop_(std::move(stop)) {}

    /// The small files come first, so that a model that we cannot run is refused before its weights are fetched.
    void run() {
        progress_.set({.activity = "Connecting"});
        list_files();
        if (!get("config.json")) {
            fail(
                "{} has no config.json at {}. Check its name; for a repository of GGUF files, download one and open "
                "that",
                repository_, endpoint_);
        }
        read_hf_config(folder_ / "config.json");
        if (!get("tokenizer.json")) fail("{} has no tokenizer.json", repository_);
        read_hf_tokenizer(folder_ / "tokenizer.json");
        for (const char* name :
             {"tokenizer_config.json", "generation_config.json", "special_tokens_map.json", "chat_template.jinja"})
            get(name);

        if (!get_weights({std::string(hf_weights)}) &&
            !(get(std::string(hf_index)) && get_weights(shards_in(folder_ / hf_index))))
            fail("{} has no weights in the safetensors format", repository_);
        try {
            read_hf_folder(folder_);
        } catch (const std::runtime_error&) {
            fs::remove_all(folder_);  // Another try would end the same way.
            throw;
        }
    }

private:
    struct Listed {
        size_t bytes = 0;
        std::string checksum;
    };

    /// False if the repository has no such thing.
    [[nodiscard]] bool was_found(const HttpReply& reply) const {
        if (reply.status == 401 || reply.status == 403) {
            fail(
                "{} does not give out {}. Check its name; for a private or gated model, set HF_TOKEN to a token that "
                "may read it",
                endpoint_, repository_);
        }
        if (!reply.has_all() && reply.status != 404)
            fail("{} answered with the error {}; try again later", endpoint_, reply.status);
        return reply.has_all();
    }

    /// For sizes and checksums. A mirror may have no list, and then each file is simply asked for.
    void list_files() {
        std::string text;
        const auto receive = [&](size_t offset, std::string_view bytes) {
            if (offset > 50'000'000) fail("the list of files of {} is too long", repository_);
            text += bytes;
        };
        if (!was_found(fetch({.url = fmt::format("{}/api/models/{}/tree/main", endpoint_, repository_),
                              .token = token_,
                              .receive = receive,
                              .stop = stop_})))
            return;
        try {
            for (const json& file : json::parse(text)) {
                listed_[file.at("path")] = {.bytes = file.value("size", size_t{0}),
                                            .checksum = (has(file, "lfs") ? file["lfs"] : file).value("oid", "")};
            }
        } catch (const json::exception&) {
            listed_.clear();
        }
    }

    bool get_weights(const std::vector<std::string>& names) {
        done_ = total_ = 0;
        size_t missing = 0;
        for (const std::string& name : names) {
            const size_t bytes = listed_.contains(name) ? listed_[name].bytes : 0;
            total_ += bytes;
            missing += bytes - std::min(bytes, size_of(folder_ / name) + size_of(unfinished(name)));
        }
        if (missing > fs::space(folder_).available)
            fail("{} needs another {} MB, and the disk of {} has too little room", repository_, missing / 1'000'000,
                 folder_.parent_path().string());
        return std::ranges::all_of(names, [this](const std::string& name) { return get(name); });
    }

    static size_t size_of(const fs::path& file) { return fs::exists(file) ? fs::file_size(file) : 0; }
    [[nodiscard]] fs::path unfinished(const std::string& name) const { return unfinished_path(folder_ / name); }

    /// False if the repository has no such file.
    bool get(const std::string& name) {
        if (!listed_.empty() && !listed_.contains(name)) return false;
        const Listed listed = listed_.empty() ? Listed{} : listed_[name];
        // A small file is fetched again, in case the repository has changed since the last try.
        if (fs::exists(folder_ / name) && name.ends_with(".safetensors")) fs::rename(folder_ / name, unfinished(name));
        const RemoteFile file{.url = fmt::format("{}/{}/resolve/main/{}", endpoint_, repository_, escape_for_url(name)),
                              .token = token_,
                              .name = fmt::format("{} of {}", name, repository_),
                              .bytes = listed.bytes,
                              .checksum = listed.checksum};
        if (!was_found(download(file, folder_ / name, {.done = done_, .total = total_}, progress_, stop_)))
            return false;
        done_ += listed.bytes;
        return true;
    }

    std::string repository_;
    fs::path folder_;
    SharedProgress& progress_;
    std::stop_token stop_;
    std::string endpoint_ = hub_endpoint();
    std::string token_ = from_environment("HF_TOKEN", "");
    std::map<std::string, Listed> listed_;
    size_t done_ = 0;
    size_t total_ = 0;
};

}  // namespace

std::string repository_id(std::string_view given) {
    static const std::regex id(
        R"(\s*(?:(?:https?://)?(?:huggingface\.co|hf\.co)/)?((?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95})(?:/|/tree/main/?)?\s*)");
    const std::string text(given.substr(0, 400));
    std::smatch found;
    if (!std::regex_match(text, found, id) || text.find("--") != std::string::npos ||
        text.find("..") != std::string::npos)
        fail("\"{}\" is not the id of a model. One looks like {}", text, suggested_models.front().repository);
    return found.str(1);
}

std::string folder_name_for(const std::string& repository) {
    return std::regex_replace(repository, std::regex("/"), "--");
}

void pull(const std::string& repository, const fs::path& folder, SharedProgress& progress,
          const std::stop_token& stop) {
    // No id starts with a dot, so this is no other model's folder.
    const fs::path unfinished = folder.parent_path() / ('.' + folder.filename().string());
    if (fs::exists(folder)) return;
    fs::create_directories(unfinished);
    const auto lock = system::FileLock::try_lock(unfinished / "lock");
    if (!lock) fail("{} is being downloaded already", repository);
    try {
        Download(repository, unfinished, progress, stop).run();
    } catch (const std::exception&) {
        // Only weights are worth going on from.
        const auto is_weights = [](const fs::path& file) {
            return file.extension() == ".safetensors" || file.stem().extension() == ".safetensors";
        };
        if (fs::exists(unfinished) && std::none_of(fs::directory_iterator(unfinished), {}, is_weights))
            fs::remove_all(unfinished);
        throw;
    }
    fs::remove(unfinished / "lock");
    fs::rename(unfinished, folder);
}

}  // namespace parrotlet
