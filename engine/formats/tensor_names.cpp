#include "engine/formats/tensor_names.h"

#include <fmt/core.h>

#include <algorithm>

namespace parrotlet {
namespace {

enum class Slice : std::uint8_t { whole, queries, keys, values, gate, up, interleaved };

/// The names lack ".weight" or ".bias", and {} stands for the layer. One that ends in "!" takes nothing or "_bias".
struct Row {
    std::string_view ours;
    std::string_view own_format;  ///< Hugging Face's, or GenAI's.
    std::string_view gguf;
    Slice slice = Slice::whole;

    [[nodiscard]] std::string_view in(Naming naming) const { return naming == Naming::gguf ? gguf : own_format; }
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

/// In place of the family's.
constexpr std::array gpt_oss{
    Row{"sinks", "model.layers.{}.self_attn.sinks!", "blk.{}.attn_sinks"},
    Row{"mlp_norm", "model.layers.{}.post_attention_layernorm", "blk.{}.post_attention_norm"},
    Row{"router", "model.layers.{}.mlp.router", "blk.{}.ffn_gate_inp"},
    Row{"mlp_in", "model.layers.{}.mlp.experts.gate_up_proj!", "", Slice::interleaved},
    Row{"mlp_in", "", "blk.{}.ffn_gate_exps", Slice::gate},
    Row{"mlp_in", "", "blk.{}.ffn_up_exps", Slice::up},
    Row{"mlp_out", "model.layers.{}.mlp.experts.down_proj!", "blk.{}.ffn_down_exps"},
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

std::span<const Row> table_for(const ModelConfig& config, std::string_view stem) {
    if (config.is_genai()) return genai;
    if (config.has_experts() && std::ranges::count(gpt_oss, stem, &Row::ours) != 0) return gpt_oss;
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
    part.name = fmt::format(fmt::runtime(row.in(naming)), name.layer);
    if (part.name.ends_with('!')) {
        part.name.replace(part.name.size() - 1, 1, name.suffix == ".bias" ? "_bias" : "");
    } else if (naming != Naming::genai) {
        part.name += name.suffix;
    }
    if (config.architecture == Architecture::genai_v2 && part.parameter.role == Parameter::Role::gain)
        part.name.clear();

    const size_t queries = config.query_width();
    const size_t keys = config.kv_width();
    const size_t half = part.rows / 2;
    const std::array<std::pair<size_t, size_t>, 7> slices{{{0, part.rows},
                                                           {0, queries},
                                                           {queries, keys},
                                                           {queries + keys, keys},
                                                           {0, half},
                                                           {half, half},
                                                           {0, part.rows}}};
    std::tie(part.first_row, part.rows) = slices.at(static_cast<size_t>(row.slice));

    part.experts = part.parameter.experts;
    const bool inputs_first =
        naming == Naming::hugging_face && (config.architecture == Architecture::gpt2 || part.experts != 0);
    part.transposed = part.parameter.is_block_matrix() && (inputs_first || naming == Naming::genai);
    if (row.slice == Slice::interleaved) part.paired_rows = part.head_size = part.rows;
    if (naming == Naming::genai && name.stem == "qkv") part.paired_rows = queries + keys;
    if (naming == Naming::gguf && config.architecture == Architecture::llama &&
        (row.slice == Slice::queries || row.slice == Slice::keys))
        part.paired_rows = part.rows;
    return part;
}

/// Of each matrix of this shape.
std::vector<float> transpose(const std::vector<float>& values, size_t rows, size_t columns) {
    constexpr size_t strip = 16;  // Rows at a time, so that each line of the cache that is written is filled at once.
    std::vector<float> turned(values.size());
    for (size_t start = 0; start < values.size(); start += rows * columns) {
        for (size_t first = 0; first < rows; first += strip) {
            for (size_t column = 0; column < columns; ++column) {
                for (size_t row = first; row < std::min(first + strip, rows); ++row)
                    turned[start + column * rows + row] = values[start + row * columns + column];
            }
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
    std::vector sizes{rows_of_one()};
    if (parameter.is_matrix()) sizes.insert(transposed ? sizes.begin() : sizes.end(), columns);
    if (experts != 0) sizes.insert(sizes.begin(), experts);
    return sizes;
}

size_t Part::stored_row(size_t row) const {
    if (row >= paired_rows) return row;
    const size_t in_head = row % head_size;
    const size_t half = head_size / 2;
    return row - in_head + in_head % half * 2 + in_head / half;
}

std::vector<float> Part::from_stored(std::vector<float> values) const {
    if (transposed) values = transpose(values, columns, rows_of_one());
    reorder_pairs(*this, values, false);
    return values;
}

std::vector<float> Part::to_stored(std::vector<float> values) const {
    reorder_pairs(*this, values, true);
    return transposed ? transpose(values, rows_of_one(), columns) : std::move(values);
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
        const std::string stem = Name(parameter.name).stem;
        for (const Row& row : table_for(config, stem)) {
            if (row.ours == stem && (!row.in(naming).empty() || config.is_genai()))
                parts.push_back(part_for(whole, row, config, naming));
        }
    }
    return parts;
}

}  // namespace parrotlet
