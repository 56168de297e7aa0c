// One HTTP request, through libcurl.
#pragma once

#include <functional>
#include <stop_token>
#include <string>

namespace parrotlet {

struct HttpRequest {
    std::string url;
    std::string token;  ///< Sent to the URL's own host, port and scheme, and to no other that it redirects to.
    size_t first_byte = 0;
    /// Given each stretch of a successful reply's body, and where in the whole file that lies.
    std::function<void(size_t, std::string_view)> receive;
    std::stop_token stop;
};

struct HttpReply {
    long status = 0;
    std::string linked_etag;  ///< The hub's X-Linked-ETag, which for a large file is its SHA-256.

    [[nodiscard]] bool succeeded() const { return status == 200 || status == 206; }
    /// A range past the end of a file means that there is no more of it to fetch.
    [[nodiscard]] bool has_all() const { return succeeded() || status == 416; }
};

/// Throws if the host cannot be reached, the connection breaks or stalls, or `receive` throws.
HttpReply fetch(const HttpRequest& request);

/// For a part of a URL's path.
std::string escape_for_url(const std::string& text);

}  // namespace parrotlet
