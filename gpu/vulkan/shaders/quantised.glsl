// The quantised weights in slot 1, in any format of data_type.h, laid out as panels.h says.
// They are read for four neighbouring rows at a time, whose words lie side by side, or for one.

layout(constant_id = 64) const uint FORMAT = 0;  // Zero where the slot holds floats.
const bool QUANTISED = FORMAT != 0;
const uint BITS = FORMAT & 255;
const uint ZERO = FORMAT >> 8 & 255;
const uint GROUPS = QUANTISED ? FORMAT >> 16 : 1;
const bool HAS_OFFSET = ZERO == 0;
const bool SCALES_HALVES = GROUPS > 1 && !HAS_OFFSET;

const uint PANEL = 32;  // Rows, and so the words in a line.
const uint HEADER_WORDS = HAS_OFFSET ? PANEL : PANEL / 2;
const uint FACTOR_WORDS = GROUPS > 1 ? PANEL / 2 : 0;
const uint GROUP_WORDS = FACTOR_WORDS + BITS * PANEL;

layout(binding = 2) readonly buffer Weights1 { uint weight_word[]; };
layout(binding = 2) readonly buffer Weights2 { uvec2 weight_pair[]; };
layout(binding = 2) readonly buffer Weights4 { uvec4 weight_words[]; };

// Of a group of some row, with where its panel's block and group start.
struct Place {
    uint block, group, lane;
};

// Past the last panel or group, that stands in.
Place place_of(uint row, uint group) {
    uint groups = views[1].columns / 32;
    uint panel = min(row, views[1].rows - 1) / PANEL;
    group = min(group, groups - 1);
    uint block = views[1].offset + (panel * groups + group) / GROUPS * (HEADER_WORDS + GROUPS * GROUP_WORDS);
    return Place(block, block + HEADER_WORDS + group % GROUPS * GROUP_WORDS, row % PANEL);
}

// For the four rows that the place is among.
struct Scales {
    vec4 first;
    vec4 second;  // The offset, or the scale of the second half.
};

// Real scales are often subnormal, which a driver may unpack as zero.
vec4 four_halves(uint line, uint lane) {
    uvec2 pair = weight_pair[line / 2 + lane / 4];
    uvec4 bits = pair.xxyy >> uvec4(0, 16, 0, 16);
    vec4 subnormal = uintBitsToFloat(floatBitsToUint(vec4(bits & 0x3ffu) * exp2(-24.0)) | (bits & 0x8000u) << 16);
    return mix(vec4(unpackHalf2x16(pair.x), unpackHalf2x16(pair.y)), subnormal, equal(bits & 0x7c00u, uvec4(0)));
}
vec4 four_factors(uint line, uint lane) {
    return vec4(ivec4(weight_word[line + lane / 4]) << ivec4(24, 16, 8, 0) >> 24);
}

Scales scales_at(Place at) {
    Scales scales;
    scales.first = four_halves(at.block, at.lane);
    scales.second = HAS_OFFSET ? four_halves(at.block + PANEL / 2, at.lane) : scales.first;
    if (GROUPS > 1) {
        scales.first *= four_factors(at.group, at.lane);
        scales.second *= four_factors(at.group + PANEL / 4, at.lane);
    }
    return scales;
}

// Four unsigned steps in each word.
#define QUAD_READER(name, Type, words, width)                                          \
    Type name(Place at, uint quad) {                                                   \
        uint first = (at.group + FACTOR_WORDS + at.lane) / width;                      \
        if (BITS == 8) return words[first + quad * PANEL / width];                     \
        Type low = words[first + quad % 4 * PANEL / width] >> quad / 4 * 4 & 0x0f0f0f0fu; \
        if (BITS <= 4) return low;                                                     \
        uint bit = quad * (BITS - 4);                                                  \
        Type high = words[first + (4 + bit / 8) * PANEL / width] >> bit % 8;           \
        return low | (high & (BITS == 5 ? 0x01010101u : 0x03030303u)) << 4;            \
    }
QUAD_READER(quad_of_row, uint, weight_word, 1)
QUAD_READER(quads_of_rows, uvec4, weight_words, 4)

// Four weights from a column that is a multiple of four. Outside the matrix they are zero.
vec4 dequantised(uint row, uint column) {
    Place at = place_of(row, column / 32);
    Scales scales = scales_at(at);
    vec4 steps = vec4(uvec4(quad_of_row(at, column / 4 % 8)) >> uvec4(0, 8, 16, 24) & 255u) - float(ZERO);
    float first = scales.first[row % 4];
    float second = scales.second[row % 4];
    vec4 weights = HAS_OFFSET ? first * steps + second : (column % 32 < 16 ? first : second) * steps;
    return mix(vec4(0.0), weights, bvec4(row < views[1].rows && column < views[1].columns));
}
