// The built-in sample: short stories, made from the grammar in resources/stories.txt.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace parrotlet {

std::vector<std::string> write_stories(size_t count = 3000, std::uint64_t seed = 0);

}  // namespace parrotlet
