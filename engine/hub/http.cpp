#include "engine/hub/http.h"

#include <curl/curl.h>

#include <memory>

#include "engine/error.h"

namespace parrotlet {
namespace {

using Handle = std::unique_ptr<CURL, void (*)(CURL*)>;

constexpr int most_redirects = 10;

struct Transfer {
    const HttpRequest& request;
    Handle handle{curl_easy_init(), curl_easy_cleanup};
    size_t received = 0;
    std::exception_ptr failure;

    [[nodiscard]] long status() const {
        long status = 0;
        curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
        return status;
    }

    /// The first in the chain of replies. That of a renamed repository starts with a redirect that has none.
    [[nodiscard]] std::string linked_etag() const {
        for (int reply = 0; reply <= most_redirects; ++reply) {
            curl_header* header = nullptr;
            if (curl_easy_header(handle.get(), "X-Linked-ETag", 0, CURLH_HEADER, reply, &header) != CURLHE_OK) continue;
            std::string etag = header->value;
            std::erase(etag, '"');
            return etag;
        }
        return {};
    }

    static size_t on_data(const char* data, size_t /*one*/, size_t size, void* context) {
        Transfer& self = *static_cast<Transfer*>(context);
        if (!HttpReply{.status = self.status()}.succeeded()) return size;
        try {
            // A server may ignore the range, and send the whole file.
            self.request.receive((self.status() == 206 ? self.request.first_byte : 0) + self.received, {data, size});
            self.received += size;
            return size;
        } catch (...) {
            self.failure = std::current_exception();
            return 0;
        }
    }

    static int on_progress(void* context, curl_off_t /*total*/, curl_off_t /*now*/, curl_off_t /*up*/,
                           curl_off_t /*sent*/) {
        return static_cast<Transfer*>(context)->request.stop.stop_requested() ? 1 : 0;
    }
};

}  // namespace

HttpReply fetch(const HttpRequest& request) {
    Transfer transfer{.request = request};
    CURL* const curl = transfer.handle.get();
    if (curl == nullptr) throw std::bad_alloc();
    const std::string range = fmt::format("{}-", request.first_byte);
    curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("https:") ? "https" : "http,https");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, long{most_redirects});
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "Parrotlet");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 300L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (request.first_byte > 0) curl_easy_setopt(curl, CURLOPT_RANGE, range.c_str());
    if (!request.token.empty()) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }

    const CURLcode result = curl_easy_perform(curl);
    if (transfer.failure) std::rethrow_exception(transfer.failure);
    throw_if_cancelled(request.stop);
    if (result != CURLE_OK)
        fail("could not download {}: {}. Check the connection and try again; what has arrived is kept", request.url,
             curl_easy_strerror(result));

    return {.status = transfer.status(), .linked_etag = transfer.linked_etag()};
}

std::string escape_for_url(const std::string& text) {
    const std::unique_ptr<char, void (*)(void*)> escaped(
        curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
    return escaped.get();
}

}  // namespace parrotlet
