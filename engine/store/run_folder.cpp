#include "engine/store/run_folder.h"

#include <algorithm>
#include <random>
#include <set>

#include "engine/error.h"
#include "engine/formats/hf_tokenizer.h"
#include "engine/formats/safetensors.h"
#include "engine/text/infill.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;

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

/// The kernels trust token ids, so a file of them is checked before it is used.
system::MappedFile read_tokens(const fs::path& path, const Tokenizer& tokenizer) {
    system::MappedFile file(path);
    const auto is_known = [&](std::uint32_t token) { return token < tokenizer.size(); };
    if (file.values<Token>().size() < 2 || !std::ranges::all_of(file.values<std::uint32_t>(), is_known))
        fail("{} is damaged", path.string());
    return file;
}

}  // namespace

Snapshot::Snapshot(const Model& model, const Optimizer& optimizer)
    : layout(model.layout()),
      weights(model.master().read()),
      first_moments(optimizer.first_moments.read()),
      second_moments(optimizer.second_moments.read()),
      state(optimizer.state.read()) {}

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

void RunFolder::write_text(const Tokenizer& tokenizer, TokenSpan training, TokenSpan validation) const {
    write_hf_tokenizer(path_ / "tokenizer.json", tokenizer.vocabulary());
    system::write_durably(path_ / "training.tokens", {std::as_bytes(training)});
    system::write_durably(path_ / "validation.tokens", {std::as_bytes(validation)});
}

RunText RunFolder::read_text() const {
    const Tokenizer tokenizer = read_tokenizer();
    return {.tokenizer = tokenizer,
            .training = read_tokens(path_ / "training.tokens", tokenizer),
            .validation = read_tokens(path_ / "validation.tokens", tokenizer)};
}

Tokenizer RunFolder::read_tokenizer() const {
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

Tokens RunFolder::read_validation() const {
    const system::MappedFile file = read_tokens(path_ / "validation.tokens", read_tokenizer());
    return {file.values<Token>().begin(), file.values<Token>().end()};
}

ModelFile RunFolder::open_checkpoint(size_t step, const ModelConfig& config) const {
    const SafetensorsFile file(checkpoint_file(step, "weights"));
    return ModelFile({.config = config,
                      .vocabulary = read_tokenizer().vocabulary(),
                      .tensors = file.tensors(),
                      .files = {file.mapping()}});
}

void RunFolder::write_checkpoint(size_t step, const Snapshot& snapshot) const {
    std::vector<NamedTensor> weights;
    add_tensors(weights, "", snapshot.layout, snapshot.weights);
    write_safetensors(checkpoint_file(step, "weights"), weights);

    std::vector<NamedTensor> optimizer{{.name = "state", .shape = {snapshot.state.size()}, .values = snapshot.state}};
    add_tensors(optimizer, "first_moment.", snapshot.layout, snapshot.first_moments);
    add_tensors(optimizer, "second_moment.", snapshot.layout, snapshot.second_moments);
    write_safetensors(checkpoint_file(step, "optimizer"), optimizer);
}

void RunFolder::read_weights(size_t step, Model& model) const {
    load_tensors(SafetensorsFile(checkpoint_file(step, "weights")), "", model.layout(), model.master());
    model.round_weights();
}

void RunFolder::read_optimizer(size_t step, const Layout& layout, const Optimizer& optimizer) const {
    const SafetensorsFile file(checkpoint_file(step, "optimizer"));
    optimizer.state.write_bytes(file.floats("state", optimizer.state.size()));
    load_tensors(file, "first_moment.", layout, optimizer.first_moments);
    load_tensors(file, "second_moment.", layout, optimizer.second_moments);
}

void RunFolder::keep_only(const std::vector<size_t>& steps) const {
    std::set<fs::path> wanted{checkpoint_file(steps.back(), "optimizer")};
    for (const size_t step : steps) wanted.insert(checkpoint_file(step, "weights"));
    for (const fs::path& file : fs::directory_iterator(path_)) {
        if (file.filename().string().starts_with("step-") && !wanted.contains(file)) fs::remove(file);
    }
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
