// A folder for a test's files, and a check on what a failure says.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

namespace parrotlet::test {

class Scratch {
public:
    Scratch()
        : path_(std::filesystem::temp_directory_path() / ("parrotlet-test-" + std::to_string(std::random_device()()))) {
        std::filesystem::create_directories(path_);
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

    std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) {
        std::filesystem::create_directories((path_ / name).parent_path());
        std::ofstream(path_ / name, std::ios::binary) << bytes;
        return path_ / name;
    }

private:
    std::filesystem::path path_;
};

inline std::string contents_of(const std::filesystem::path& file) {
    return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

/// Matches a function that throws a message with all of these in it.
template <class... Parts>
auto fails_with(const Parts&... parts) {
    return testing::ThrowsMessage<std::runtime_error>(testing::AllOf(testing::_, testing::HasSubstr(parts)...));
}

}  // namespace parrotlet::test
