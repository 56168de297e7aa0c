#include "engine/formats/tensor_names.h"

#include <fmt/core.h>

#include <algorithm>

namespace parrotlet {
namespace {

enum class Slice : std::uint8_t { whole, queries, keys, values, gate, up };

/// The names lack ".weight" or ".bias", and {} stands for the layer.
struct Row {
    std::string_view ours;
    std::string_view own_format;  ///< Hugging Face's, or GenAI's.
    std::string_view gguf;
    Slice slice = Slice::whole;
};

constexpr std::array llama_family{
    Row{"embedding", "model.embed_tokens", "token_embd"},
    Row{"attention_norm", "model.layers.{}.input_layernorm", "blk.{}.attn_norm"},
    Row{"qkv", "model.layers.{}.self_attn.q_proj", "blk.{}.attn_q", Slice::queries},
    Row{"qkv", "model.layers.{}.self_attn.k_proj", "blk.{}.attn_k", Slice::keys},
    Row{"qkv", "model.layers.{}.self_attn.v_proj", "blk.{}.attn_v", Slice::values},
    Row{"query_norm", "model.layers.{}.self_attn.q_norm", "blk.{}.attn_q_norm"},
    Row{"key_norm", "model.layers.{}.self_attn.k_norm", "blk.{}.attn_k_norm"},
    Row{"attention_out", "model.layers.{}.self_attn.o_proj", "blk.{}.attn_output"},
    Row{"mlp_norm", "model.layers.{}.post_attention_layernorm", "blk.{}.ffn_norm"},
    Row{"mlp_in", "model.layers.{}.mlp.gate_proj", "blk.{}.ffn_gate", Slice::gate},
    Row{"mlp_in", "model.layers.{}.mlp.up_proj", "blk.{}.ffn_up", Slice::up},
    Row{"mlp_out", "model.layers.{}.mlp.down_proj", "blk.{}.ffn_down"},
    Row{"final_norm", "model.norm", "output_norm"},
    Row{"head", "lm_head", "output"},
};

constexpr std::array gpt2{
    Row{"embedding", "transformer.wte", "token_embd"},
    Row{"positions", "transformer.wpe", "position_embd"},
    Row{"attention_norm", "transformer.h.{}.ln_1", "blk.{}.attn_norm"},
    Row{"qkv", "transformer.h.{}.attn.c_attn", "blk.{}.attn_qkv"},
    Row{"attention_out", "transformer.h.{}.attn.c_proj", "blk.{}.attn_output"},
    Row{"mlp_norm", "transformer.h.{}.ln_2", "blk.{}.ffn_norm"},
    Row{"mlp_in", "transformer.h.{}.mlp.c_fc", "blk.{}.ffn_up"},
    Row{"mlp_out", "transformer.h.{}.mlp.c_proj", "blk.{}.ffn_down"},
    Row{"final_norm", "transformer.ln_f", "output_norm"},
    Row{"head", "lm_head", "output"},
};

constexpr std::array genai{
    Row{"embedding", "token_embedding", ""},
    Row{"attention_norm", "block_{}_rms1", ""},
    Row{"qkv", "block_{}_cAttn", ""},
    Row{"query_norm", "", ""},
    Row{"key_norm", "", ""},
    Row{"attention_out", "block_{}_cProj", ""},
    Row{"mlp_norm", "block_{}_rms2", ""},
    Row{"mlp_in", "block_{}_mlpHidden", ""},
    Row{"mlp_out", "block_{}_mlpOut", ""},
    Row{"final_norm", "final_rms_norm", ""},
};

std::span<const Row> table_for(const ModelConfig& config) {
    if (config.is_genai()) return genai;
    return config.architecture == Architecture::gpt2 ? std::span<const Row>(gpt2) : llama_family;
}

/// One of our names, such as "blocks.3.qkv.weight", taken apart.
struct Name {
    explicit Name(std::string_view name) : suffix(name.substr(name.rfind('.'))) {
        name.remove_suffix(suffix.size());
        stem = name.substr(name.rfind('.') + 1);
        if (name.starts_with("blocks.")) layer = name.substr(7, name.rfind('.') - 7);
    }
    std::string suffix, stem, layer;
};

Part part_for(Part part, const Row& row, const ModelConfig& config, Naming naming) {
    const Name name(part.parameter.name);
    part.name = fmt::format(fmt::runtime(naming == Naming::gguf ? row.gguf : row.own_format), name.layer);
    if (naming != Naming::genai) part.name += name.suffix;
    if (config.architecture == Architecture::genai_v2 && part.parameter.role == Parameter::Role::gain)
        part.name.clear();

    const size_t queries = config.query_width();
    const size_t keys = config.kv_width();
    const size_t inner = config.inner_width;
    const std::array<std::pair<size_t, size_t>, 6> slices{
        {{0, part.rows}, {0, queries}, {queries, keys}, {queries + keys, keys}, {0, inner}, {inner, inner}}};
    std::tie(part.first_row, part.rows) = slices.at(static_cast<size_t>(row.slice));

    const bool has_conv1d = naming == Naming::hugging_face && config.architecture == Architecture::gpt2;
    part.transposed = part.parameter.is_block_matrix() && (has_conv1d || naming == Naming::genai);
    if (naming == Naming::genai && name.stem == "qkv") part.paired_rows = queries + keys;
    if (naming == Naming::gguf && config.architecture == Architecture::llama &&
        (row.slice == Slice::queries || row.slice == Slice::keys))
        part.paired_rows = part.rows;
    return part;
}

std::vector<float> transpose(const std::vector<float>& values, size_t rows, size_t columns) {
    constexpr size_t strip = 16;  // Rows at a time, so that each line of the cache that is written is filled at once.
    std::vector<float> turned(values.size());
    for (size_t first = 0; first < rows; first += strip) {
        for (size_t column = 0; column < columns; ++column) {
            for (size_t row = first; row < std::min(first + strip, rows); ++row)
                turned[column * rows + row] = values[row * columns + column];
        }
    }
    return turned;
}

void reorder_pairs(const Part& part, std::vector<float>& values, bool to_neighbours) {
    const std::vector<float> before(values.data(), values.data() + part.paired_rows * part.columns);
    for (size_t ours = 0; ours < part.paired_rows; ++ours) {
        const size_t theirs = part.stored_row(ours);
        std::copy_n(&before[(to_neighbours ? ours : theirs) * part.columns], part.columns,
                    &values[(to_neighbours ? theirs : ours) * part.columns]);
    }
}

}  // namespace

std::vector<size_t> Part::shape() const {
    if (!parameter.is_matrix()) return {rows};
    return transposed ? std::vector{columns, rows} : std::vector{rows, columns};
}

size_t Part::stored_row(size_t row) const {
    if (row >= paired_rows) return row;
    const size_t in_head = row % head_size;
    const size_t half = head_size / 2;
    return row - in_head + in_head % half * 2 + in_head / half;
}

std::vector<float> Part::from_stored(std::vector<float> values) const {
    if (transposed) values = transpose(values, columns, rows);
    reorder_pairs(*this, values, false);
    return values;
}

std::vector<float> Part::to_stored(std::vector<float> values) const {
    reorder_pairs(*this, values, true);
    return transposed ? transpose(values, rows, columns) : std::move(values);
}

std::vector<Part> parts_of(const ModelConfig& config, Naming naming) {
    std::vector<Part> parts;
    for (const Parameter& parameter : Layout(config).parameters) {
        const size_t rows = parameter.shape().front();
        const Part whole{.name = parameter.name,
                         .parameter = parameter,
                         .rows = rows,
                         .columns = parameter.size() / rows,
                         .head_size = config.head_size};
        if (naming == Naming::parrotlet) {
            parts.push_back(whole);
            continue;
        }
        for (const Row& row : table_for(config)) {
            if (row.ours == Name(parameter.name).stem) parts.push_back(part_for(whole, row, config, naming));
        }
    }
    return parts;
}

}  // namespace parrotlet
