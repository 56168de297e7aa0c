#include "engine/formats/model_file.h"

#include <fmt/format.h>

#include <regex>
#include <set>

#include "engine/formats/genai.h"
#include "engine/formats/gguf_model.h"
#include "engine/formats/hf_folder.h"
#include "engine/formats/reading.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;

Vocabulary with_a_token_for_each_row(Vocabulary vocabulary, size_t rows) {
    if (vocabulary.entries.size() > rows)
        fail("its tokenizer has {} tokens, but its model only {}", vocabulary.entries.size(), rows);
    vocabulary.entries.resize(rows, {.kind = Vocabulary::Kind::unused});
    return vocabulary;
}

std::string extension_of(const fs::path& path) {
    return ascii_lower_case(path.extension().string());
}

}  // namespace

ModelFile::ModelFile(Contents contents)
    : contents_(std::move(contents)),
      tokenizer_(with_a_token_for_each_row(std::move(contents_.vocabulary), config().vocabulary)),
      parts_(parts_of(config(), contents_.naming)) {
    std::set<std::string> used;
    for (const Part& part : parts_) {
        if (part.name.empty()) continue;
        const auto found = contents_.tensors.find(part.name);
        if (found == contents_.tensors.end()) fail("it lacks the tensor {}", part.name);
        if (found->second.shape != part.shape()) {
            fail("the tensor {} has the shape [{}], where the configuration needs [{}]", part.name,
                 fmt::join(found->second.shape, ", "), fmt::join(part.shape(), ", "));
        }
        used.insert(part.name);
    }
    for (const auto& [name, tensor] : contents_.tensors) {
        if (!used.contains(name))
            fail("it has the tensor {}, which is not supported in such a {} model", name,
                 name_of(config().architecture));
    }
}

void ModelFile::fine_tune(Changes changes, Tokenizer tokenizer, size_t context) {
    changes_ = std::move(changes);
    tokenizer_ = std::move(tokenizer);
    contents_.config.context = context;
}

ElementType ModelFile::type_of(const Part& part) const {
    const ElementType stored = part.name.empty() ? ElementType::f32 : contents_.tensors.at(part.name).type;
    // Quantising again would round most of a small change away.
    const bool is_changed = changes_ && (changes_->replaces(part) || changes_->adapts(part));
    return is_changed && stored != ElementType::f32 ? ElementType::f16 : stored;
}

ElementType ModelFile::main_type() const {
    std::map<ElementType, size_t> elements;
    for (const Part& part : parts_) {
        if (part.parameter.is_block_matrix()) elements[type_of(part)] += part.rows * part.columns;
    }
    return std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
}

void ModelFile::read(const Part& part, const std::function<void(size_t, std::span<const float>)>& take) const {
    if (changes_ && changes_->replaces(part)) {
        take(part.offset(), changes_->replacement(part));
    } else if (changes_ && changes_->adapts(part)) {
        std::vector<float> values;
        read_stored(part, [&](size_t /*offset*/, std::span<const float> some) {
            values.insert(values.end(), some.begin(), some.end());
        });
        changes_->adapt(part, values);
        take(part.offset(), values);
    } else {
        read_stored(part, take);
    }
}

void ModelFile::read_stored(const Part& part, const std::function<void(size_t, std::span<const float>)>& take) const {
    const size_t size = part.rows * part.columns;
    if (part.name.empty()) {
        take(part.offset(), std::vector<float>(size, 1));
        return;
    }

    const StoredTensor& tensor = contents_.tensors.at(part.name);
    const ElementFormat& format = format_of(tensor.type);
    const size_t stretch = part.transposed || part.paired_rows > 0 ? size : 1 << 18;
    std::vector<float> values;
    for (size_t done = 0; done < size; done += stretch) {
        values.resize(std::min(stretch, size - done));
        const system::Bytes bytes = tensor.bytes.subspan(format.bytes_for(done), format.bytes_for(values.size()));
        format.decode(bytes.data(), values);
        release(bytes);
        values = part.from_stored(std::move(values));
        take(part.offset() + done, values);
    }
}

void ModelFile::read_quantised(const Part& part, size_t first, size_t count, const gpu::QuantisedMatrix& matrix,
                               size_t to, gpu::cpu::ThreadPool& threads) const {
    const StoredTensor& tensor = contents_.tensors.at(part.name);
    const ElementFormat& format = format_of(tensor.type);
    const size_t row_bytes = format.bytes_for(part.columns);
    // A task is a panel, since its rows share their lines of the cache.
    const size_t first_panel = to / gpu::panel_rows;
    threads.run(gpu::divide_up(to + count, gpu::panel_rows) - first_panel, [&](size_t task) {
        const size_t start = (first_panel + task) * gpu::panel_rows;
        gpu::Block block;
        for (size_t row = std::max(start, to); row < std::min(start + gpu::panel_rows, to + count); ++row) {
            const std::byte* stored = &tensor.bytes[part.stored_row(first + row - to) * row_bytes];
            for (size_t index = 0; index < part.columns / format.block; ++index) {
                format.take_apart(stored + index * format.block_bytes, block);
                matrix.put(row, index, block);
            }
        }
    });
    release(tensor.bytes.subspan(first * row_bytes, count * row_bytes));
}

void ModelFile::release(system::Bytes bytes) const {
    for (const system::MappedFile& file : contents_.files) file.release(bytes);
}

std::vector<float> ModelFile::values_of(const Part& wanted) const {
    std::vector<float> values(wanted.rows * wanted.columns);
    const size_t begin = wanted.offset();
    const size_t end = begin + values.size();
    for (const Part& part : parts_) {
        if (part.offset() >= end || part.offset() + part.rows * part.columns <= begin) continue;
        read(part, [&](size_t offset, std::span<const float> some) {
            const size_t from = std::max(offset, begin);
            const size_t to = std::min(offset + some.size(), end);
            if (from < to) std::ranges::copy(some.subspan(from - offset, to - from), &values[from - begin]);
        });
    }
    return values;
}

bool looks_like_a_model(const fs::path& path) {
    const std::string extension = extension_of(path);
    std::error_code unreadable;
    if (fs::is_directory(path, unreadable)) return !hf_weights_in(path).empty();
    return extension == ".gguf" || extension == ".safetensors" || path.filename() == hf_index ||
           (extension == ".zip" && is_genai_zip(path));
}

fs::path root_of_model(const fs::path& path) {
    // Its folder's links are followed but not its own, since Hugging Face's cache links each file to one with no name.
    const fs::path whole = fs::absolute(path);
    if (fs::is_directory(whole)) return fs::canonical(whole);
    const fs::path folder = fs::weakly_canonical(whole.parent_path());
    static const std::regex of_a_folder(R"(config\.json|model(-\d+-of-\d+)?\.safetensors(\.index\.json)?)");
    return std::regex_match(path.filename().string(), of_a_folder) ? folder : folder / path.filename();
}

ModelFile open_model_file(const fs::path& path) {
    if (!fs::exists(path)) fail("there is no {}", path.string());
    const fs::path root = root_of_model(path);
    if (fs::is_directory(root)) return read_hf_folder(root);
    return read_file(path, [&](const system::MappedFile& file) {
        if (extension_of(path) == ".safetensors")
            fail("weights are opened only as the {} of a folder, with its config.json and tokenizer.json", hf_weights);
        if (file.text().starts_with("PK")) return read_genai_zip(path);
        if (!file.text().starts_with("GGUF")) fail("it is neither a GGUF file nor a GenAI zip");
        return read_gguf_model(file);
    });
}

}  // namespace parrotlet
