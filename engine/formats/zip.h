// Reads zip archives, through libzip.
#pragma once

#include <optional>
#include <vector>

#include "engine/text/text_file.h"

struct zip;

namespace parrotlet {

class Zip {
public:
    struct Entry {
        std::string path;
        size_t size = 0;  ///< Unpacked.
        size_t index = 0;
    };

    /// These throw if it is cut off or damaged.
    explicit Zip(const std::filesystem::path& path);
    Zip(std::string name, std::string bytes);

    /// Its files, by path.
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    /// Null if there is none.
    [[nodiscard]] const Entry* find(std::string_view path) const;
    /// Reading it throws if it is damaged, or longer than it says. The archive outlives it.
    [[nodiscard]] Input open(const Entry& entry) const;

    /// Throws if it would unpack to more than any text that people bring. It reads none of its files.
    void check_expansion() const;

private:
    void list_entries();

    std::string name_;
    std::string bytes_;
    size_t packed_size_;
    std::unique_ptr<zip, void (*)(zip*)> archive_;
    std::vector<Entry> entries_;
};

}  // namespace parrotlet
