#include "engine/store/run_folder.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "engine/error.h"
#include "engine/formats/hf_folder.h"
#include "engine/formats/hf_tokenizer.h"
#include "engine/formats/running_checksum.h"
#include "engine/formats/safetensors.h"
#include "engine/text/chat_format.h"
#include "engine/text/infill.h"
#include "engine/text/text_file.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;

/// Of a text's tokens and of its marks, however the text is cut into pieces.
class TextChecksum {
public:
    void add(MarkedText text) {
        tokens_.add(std::as_bytes(text.tokens));
        marks_.add(std::as_bytes(text.marks));
    }
    [[nodiscard]] std::string line() const { return fmt::format("{} {}\n", tokens_.digits(), marks_.digits()); }

private:
    RunningChecksum tokens_;
    RunningChecksum marks_;
};

void add_tensors(std::vector<NamedTensor>& tensors, const std::string& prefix, const Layout& layout,
                 std::span<const float> flat) {
    for (const Parameter& parameter : layout.parameters) {
        tensors.push_back({.name = prefix + parameter.name,
                           .shape = parameter.shape(),
                           .values = flat.subspan(parameter.offset, parameter.size())});
    }
}

void load_tensors(const SafetensorsFile& file, const std::string& prefix, const Layout& layout,
                  const gpu::Tensor& flat) {
    for (const Parameter& parameter : layout.parameters) {
        parameter.in(flat).write_bytes(file.floats(prefix + parameter.name, parameter.size()));
    }
}

/// A trainer may be replacing a checkpoint.
size_t size_if_there(const fs::path& file) {
    std::error_code gone;
    const size_t size = fs::file_size(file, gone);
    return gone ? 0 : size;
}

void copy_durably(const fs::path& from, const fs::path& to, SharedProgress& progress, const std::stop_token& stop) {
    const Input input = Input::of_file(from);
    system::write_durably(to, [&](const system::Append& append) {
        std::string block(4 << 20, '\0');
        for (size_t done = 0, count = 0; (count = input.read(block)) > 0; done += count) {
            throw_if_cancelled(stop);
            progress.set({.activity = "Copying the model", .done = done, .total = input.size, .in_bytes = true});
            append(system::bytes_of(block).first(count));
        }
    });
}

void link_or_copy(const fs::path& from, const fs::path& to, SharedProgress& progress, const std::stop_token& stop) {
    std::error_code no_links;
    fs::create_hard_link(fs::canonical(from), to, no_links);
    if (no_links) copy_durably(from, to, progress, stop);
}

}  // namespace

Snapshot::Snapshot(const Model& model, const Optimizer& optimizer)
    : layout(model.layout()),
      weights(model.master().read()),
      first_moments(optimizer.first_moments.read()),
      second_moments(optimizer.second_moments.read()),
      state(optimizer.state.read()) {}

bool Snapshot::is_finite() const {
    return std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); });
}

void StoredText::release() const {
    constexpr size_t large = 16 << 20;
    if (tokens().size() < large) return;
    token_file.release(token_file.values<std::byte>());
    if (mark_file) mark_file->release(mark_file->values<std::byte>());
}

std::unique_ptr<system::FileLock> RunFolder::lock(const std::string& run_name) const {
    auto lock = system::FileLock::try_lock(path_ / "lock");
    if (!lock) fail("\"{}\" is training; pause or stop it first", run_name);
    return lock;
}

bool RunFolder::is_locked() const {
    return system::FileLock::is_held(path_ / "lock");
}

void RunFolder::remove_if_abandoned() const {
    std::error_code gone;  // Another process may be tidying too.
    const bool is_old =
        fs::last_write_time(path_ / "lock", gone) < fs::file_time_type::clock::now() - std::chrono::minutes(1);
    if (gone || !is_old || is_locked()) return;
    for (const fs::path& file : fs::directory_iterator(path_, gone)) {
        if (file.filename().string().starts_with("step-")) return;
    }
    fs::remove_all(path_, gone);
}

void RunFolder::copy_base(const fs::path& model, bool may_link, SharedProgress& progress,
                          const std::stop_token& stop) const {
    const auto keep = [&](const fs::path& from, const fs::path& to) {
        (may_link ? link_or_copy : copy_durably)(from, to, progress, stop);
    };
    if (!fs::is_directory(model)) {
        keep(model, path_ / "base");
        return;
    }
    fs::create_directory(path_ / "base");
    for (const std::string& name : files_of_hf_folder(model)) keep(model / name, path_ / "base" / name);
}

void RunFolder::write_base(const ModelFile& model) const {
    const std::vector<Part> parts = parts_of(model.config(), Naming::hugging_face);
    std::vector<TensorToWrite> tensors;
    for (const Part& part : parts) {
        tensors.push_back({.name = part.name,
                           .type = model.main_type() == ElementType::f32 ? ElementType::f32 : ElementType::f16,
                           .shape = part.shape(),
                           .values = [&] { return part.to_stored(model.values_of(part)); }});
    }
    fs::create_directory(path_ / "base");
    write_hf_folder(path_ / "base", model, tensors);
}

ModelFile RunFolder::open_base() const {
    return open_model_file(path_ / "base");
}

// A run never changes a file, but replaces it, so two can share one.
void RunFolder::copy_run(const RunFolder& other, size_t step, SharedProgress& progress,
                         const std::stop_token& stop) const {
    link_or_copy(other.checkpoint_file(step, "weights"), checkpoint_file(step, "weights"), progress, stop);
    for (const fs::path& file : fs::directory_iterator(other.path_)) {
        const fs::path name = file.filename();
        if (name == "base") copy_base(file, true, progress, stop);
        const fs::path kind = name.extension();
        if (name == "tokenizer.json" || kind == ".tokens" || kind == ".marks" || kind == ".xxh3")
            link_or_copy(file, path_ / name, progress, stop);
    }
}

void RunFolder::write_tokenizer(const Tokenizer& tokenizer) const {
    write_hf_tokenizer(path_ / "tokenizer.json", tokenizer.vocabulary());
}

Tokenizer RunFolder::read_tokenizer(const RunSettings& settings) const {
    return read_tokenizer(settings, settings.is_fine_tuning() ? std::optional(open_base()) : std::nullopt);
}

Tokenizer RunFolder::read_tokenizer(const RunSettings& settings, const std::optional<ModelFile>& base) const {
    const Tokenizer tokenizer = base ? base->tokenizer() : read_own_tokenizer();
    return settings.converses() ? ready_to_converse(tokenizer) : tokenizer;
}

Tokenizer RunFolder::read_own_tokenizer() const {
    const fs::path path = path_ / "tokenizer.json";
    const Vocabulary saved = read_hf_tokenizer(path);
    Tokenizer tokenizer;
    for (const Merge& merge : saved.merges) {
        if (std::cmp_less(std::max(merge.first, merge.second), tokenizer.size())) tokenizer.add(merge);
    }
    if (saved.entries.size() > tokenizer.size()) tokenizer = with_gap_tokens(tokenizer);
    if (!std::ranges::equal(saved.entries, tokenizer.vocabulary().entries, {}, &Vocabulary::Entry::text,
                            &Vocabulary::Entry::text))
        fail("{} is damaged: its tokens are not those of its merges", path.string());
    return tokenizer;
}

void RunFolder::write_tokens(TextPart part, const std::function<void(const WriteText&)>& produce) const {
    const fs::path marks = text_file(part, "marks");
    TextChecksum checksum;
    system::write_durably(text_file(part, "tokens"), [&](const system::Append& append_tokens) {
        system::write_durably(marks, [&](const system::Append& append_marks) {
            produce([&](MarkedText text) {
                append_tokens(std::as_bytes(text.tokens));
                append_marks(std::as_bytes(text.marks));
                checksum.add(text);
            });
        });
    });
    if (fs::is_empty(marks)) fs::remove(marks);
    const std::string line = checksum.line();
    system::write_durably(text_file(part, "xxh3"), {system::bytes_of(line)});
}

/// The kernels trust token ids, so a file of them is checked before it is used.
StoredText RunFolder::read_tokens(TextPart part, size_t vocabulary) const {
    const fs::path path = text_file(part, "tokens");
    StoredText text{.token_file = system::MappedFile(path)};
    if (fs::exists(text_file(part, "marks"))) text.mark_file.emplace(text_file(part, "marks"));
    const auto [tokens, marks] = text.marked();
    if (text.mark_file && marks.size() != tokens.size()) fail("{} is damaged", path.string());
    constexpr size_t stretch = 4 << 20;
    TextChecksum checksum;
    for (size_t first = 0; first < tokens.size(); first += stretch) {
        const size_t end = std::min(first + stretch, tokens.size());
        checksum.add({.tokens = tokens.subspan(first, end - first),
                      .marks = marks.empty() ? marks : marks.subspan(first, end - first)});
        if (std::ranges::max(text.token_file.values<std::uint32_t>().subspan(first, end - first)) >= vocabulary)
            fail("{} is damaged", path.string());
        for (size_t at = first; at < std::min(end, marks.size()); ++at) {
            if (marks[at] == Mark::start) text.starts.push_back(at);
        }
        text.release();
    }
    // Older runs have none. This is not Damaged, since no earlier checkpoint would cure it.
    if (const fs::path stored = text_file(part, "xxh3");
        fs::exists(stored) && system::MappedFile(stored).text() != checksum.line())
        fail("{} is damaged: its checksum is wrong. Put a backup in its place, or delete {} to use it as it is",
             path.string(), stored.filename().string());
    return text;
}

system::MappedFile RunFolder::map_training() const {
    return system::MappedFile(text_file(TextPart::training, "tokens"));
}

ModelFile RunFolder::open_checkpoint(size_t step, const RunSettings& settings) const {
    const SafetensorsFile file(checkpoint_file(step, "weights"));
    if (!settings.is_fine_tuning()) {
        return ModelFile({.config = settings.model,
                          .vocabulary = read_tokenizer(settings).vocabulary(),
                          .tensors = file.tensors(),
                          .files = {file.mapping()}});
    }
    std::optional<ModelFile> model = open_base();
    model->fine_tune(Changes(settings.model, settings.trainable, file.tensors(), file.mapping()),
                     read_tokenizer(settings, model), settings.model.context);
    return std::move(*model);
}

void RunFolder::write_checkpoint(size_t step, const Snapshot& snapshot) const {
    // So that each new try does not fill the disk to the brim. Some file systems do not tell their size.
    const size_t bytes = 3 * snapshot.weights.size() * sizeof(float);
    if (const fs::space_info disk = fs::space(path_); disk.capacity > 0 && disk.free < bytes)
        throw std::system_error(
            std::make_error_code(std::errc::no_space_on_device),
            fmt::format("cannot write {} MB in {}", gpu::divide_up(bytes, 1'000'000), path_.string()));
    std::vector<NamedTensor> weights;
    add_tensors(weights, "", snapshot.layout, snapshot.weights);
    write_safetensors(checkpoint_file(step, "weights"), weights);

    std::vector<NamedTensor> optimizer{{.name = "state", .shape = {snapshot.state.size()}, .values = snapshot.state}};
    add_tensors(optimizer, "first_moment.", snapshot.layout, snapshot.first_moments);
    add_tensors(optimizer, "second_moment.", snapshot.layout, snapshot.second_moments);
    write_safetensors(checkpoint_file(step, "optimizer"), optimizer);
}

void RunFolder::check_weights(size_t step) const {
    std::ignore = SafetensorsFile(checkpoint_file(step, "weights"));
}

void RunFolder::read_weights(size_t step, Model& model) const {
    load_tensors(SafetensorsFile(checkpoint_file(step, "weights")), "", model.layout(), model.master());
    model.round_weights();
}

bool RunFolder::read_optimizer(size_t step, const Layout& layout, const Optimizer& optimizer) const {
    std::optional<SafetensorsFile> file;
    try {
        file.emplace(checkpoint_file(step, "optimizer"));
    } catch (const Damaged&) {
        return false;
    }
    optimizer.state.write_bytes(file->floats("state", optimizer.state.size()));
    load_tensors(*file, "first_moment.", layout, optimizer.first_moments);
    load_tensors(*file, "second_moment.", layout, optimizer.second_moments);
    return true;
}

size_t RunFolder::bytes() const {
    size_t total = 0;
    std::error_code gone;
    for (const fs::path& file : fs::recursive_directory_iterator(path_, gone)) total += size_if_there(file);
    return total;
}

size_t RunFolder::checkpoint_bytes(size_t step) const {
    return size_if_there(checkpoint_file(step, "weights")) + size_if_there(checkpoint_file(step, "optimizer"));
}

void RunFolder::keep_only(const std::vector<size_t>& steps) const {
    std::set<fs::path> wanted{checkpoint_file(steps.back(), "optimizer")};
    if (steps.size() > 1) wanted.insert(checkpoint_file(steps[steps.size() - 2], "optimizer"));
    for (const size_t step : steps) wanted.insert(checkpoint_file(step, "weights"));
    for (const fs::path& file : fs::directory_iterator(path_)) {
        if (file.filename().string().starts_with("step-") && !wanted.contains(file)) fs::remove(file);
    }
}

fs::path RunFolder::text_file(TextPart part, std::string_view kind) const {
    return path_ /
           fmt::format("{}.{}", std::array{"training", "validation", "general"}.at(static_cast<size_t>(part)), kind);
}

fs::path RunFolder::checkpoint_file(size_t step, std::string_view part) const {
    return path_ / fmt::format("step-{}.{}.safetensors", step, part);
}

// The folder is not named after the run, so that any name is only a name.
NewRunFolder::NewRunFolder(const fs::path& parent) {
    do {
        path_ = parent / fmt::format("{:08x}", std::random_device()());
    } while (!fs::create_directory(path_));
}

NewRunFolder::~NewRunFolder() {
    std::error_code ignored;
    if (!kept_) fs::remove_all(path_, ignored);
}

}  // namespace parrotlet
