/* DequantizePacked, for the block formats of GGUF files. Each format is a function from a block's bytes and a position
 * in it to that element, computed in float. */
#include <string.h>

#include "ops/wide.h"
#include "tensor/minifloat.h"

typedef const uint8_t *Block;

static float half_at(Block bytes) {
    return (float)minifloat_decode(DT_FLOAT16, (uint16_t)(bytes[0] | bytes[1] << 8));
}

/* A run of `run` bytes holds `run` elements in its lowest bits, the next `run` in the bits above, and so on. */
static int field(Block bytes, int bits, int run, int i) {
    int planes = 8 / bits;
    return bytes[i / (run * planes) * run + i % run] >> (i / run % planes * bits) & ((1 << bits) - 1);
}

static float q4_0(Block block, int i) {
    return half_at(block) * (float)(field(block + 2, 4, 16, i) - 8);
}

static float q4_1(Block block, int i) {
    return half_at(block) * (float)field(block + 4, 4, 16, i) + half_at(block + 2);
}

static int five_bits(Block bytes, int i) {
    return field(bytes, 1, 1, i) << 4 | field(bytes + 4, 4, 16, i);
}

static float q5_0(Block block, int i) {
    return half_at(block) * (float)(five_bits(block + 2, i) - 16);
}

static float q5_1(Block block, int i) {
    return half_at(block) * (float)five_bits(block + 4, i) + half_at(block + 2);
}

static float q8_0(Block block, int i) {
    return half_at(block) * (float)(int8_t)block[2 + i];
}

static float q8_1(Block block, int i) {
    return half_at(block) * (float)(int8_t)block[4 + i];
}

static float q2_k(Block block, int i) {
    float scale = half_at(block + 80) * (float)(block[i / 16] & 15);
    return scale * (float)field(block + 16, 2, 32, i) - half_at(block + 82) * (float)(block[i / 16] >> 4);
}

static float q3_k(Block block, int i) {
    int scale = (field(block + 104, 2, 4, i / 16) << 4 | field(block + 96, 4, 8, i / 16)) - 32;
    int level = (field(block, 1, 32, i) << 2 | field(block + 32, 2, 32, i)) - 4;
    return half_at(block + 108) * (float)scale * (float)level;
}

/* Twelve bytes hold eight scales (side 0) and eight minima (side 1), of six bits each. */
static float six_bits(Block bytes, int side, int part) {
    int own = bytes[4 * side + part % 4];
    return (float)(part < 4 ? own & 63 : (own >> 6) << 4 | (bytes[4 + part] >> 4 * side & 15));
}

static float less_minimum(Block block, int i, int level) {
    float scale = half_at(block) * six_bits(block + 4, 0, i / 32);
    return scale * (float)level - half_at(block + 2) * six_bits(block + 4, 1, i / 32);
}

static float q4_k(Block block, int i) {
    return less_minimum(block, i, field(block + 16, 4, 32, i));
}

static float q5_k(Block block, int i) {
    return less_minimum(block, i, field(block + 16, 1, 32, i) << 4 | field(block + 48, 4, 32, i));
}

static float q6_k(Block block, int i) {
    int level = (field(block + 128, 2, 32, i) << 4 | field(block, 4, 64, i)) - 32;
    return half_at(block + 208) * (float)(int8_t)block[192 + i / 16] * (float)level;
}

static float q8_k(Block block, int i) {
    float scale;
    memcpy(&scale, block, sizeof scale);
    return scale * (float)(int8_t)block[4 + i];
}

static const float uneven_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static float iq4_nl(Block block, int i) {
    return half_at(block) * uneven_levels[field(block + 2, 4, 16, i)];
}

static float iq4_xs(Block block, int i) {
    int scale = (field(block + 2, 2, 1, i / 32) << 4 | field(block + 4, 4, 1, i / 32)) - 32;
    return half_at(block) * (float)scale * uneven_levels[field(block + 8, 4, 16, i)];
}

/* A byte is a fraction whose digits in base 3 are elements. They lie in runs of 32, 16 and 4 bytes. */
static float tq1_0(Block block, int i) {
    static const int powers[] = {1, 3, 9, 27, 81};
    int first = i < 160 ? 0 : i < 240 ? 32 : 48, run = i < 160 ? 32 : i < 240 ? 16 : 4, place = i - 5 * first;
    int level = ((uint8_t)(block[first + place % run] * powers[place / run]) * 3 >> 8) - 1;
    return half_at(block + 52) * (float)level;
}

static float tq2_0(Block block, int i) {
    return half_at(block + 64) * (float)(field(block, 2, 32, i) - 1);
}

/* These formats have no negative zero. */
static float four_bit_float(int code) {
    return code & 7 ? (float)minifloat_decode(DT_FLOAT4E2M1, (uint16_t)code) : 0;
}

static float mxfp4(Block block, int i) {
    return ldexpf(four_bit_float(field(block + 1, 4, 16, i)), block[0] - 127);
}

/* The scale is a float8e4m3fn without its sign. The code of its NaN stands for 0, or for 480 with the top bit set. */
static float nvfp4(Block block, int i) {
    int code = block[i / 16];
    float scale = code == 0x7f ? 0 : code == 0xff ? 480 : (float)minifloat_decode(DT_FLOAT8E4M3FN, code & 0x7f);
    return scale * four_bit_float(field(block + 4, 4, 8, i));
}

static float q1_0(Block block, int i) {
    return field(block + 2, 1, 1, i) ? half_at(block) : -half_at(block);
}

static float q2_0(Block block, int i) {
    return half_at(block) * (float)(field(block + 2, 2, 1, i) - 1);
}

typedef struct {
    const char *name;
    int elements, bytes;
    float (*element)(Block block, int i); /* NULL for a format that looks its elements up in a codebook */
} Format;

static const Format formats[] = {
    {"gguf:q4_0", 32, 18, q4_0},     {"gguf:q4_1", 32, 20, q4_1},       {"gguf:q5_0", 32, 22, q5_0},
    {"gguf:q5_1", 32, 24, q5_1},     {"gguf:q8_0", 32, 34, q8_0},       {"gguf:q8_1", 32, 36, q8_1},
    {"gguf:q2_k", 256, 84, q2_k},    {"gguf:q3_k", 256, 110, q3_k},     {"gguf:q4_k", 256, 144, q4_k},
    {"gguf:q5_k", 256, 176, q5_k},   {"gguf:q6_k", 256, 210, q6_k},     {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq4_nl", 32, 18, iq4_nl}, {"gguf:iq4_xs", 256, 136, iq4_xs}, {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, tq2_0},  {"gguf:mxfp4", 32, 17, mxfp4},     {"gguf:nvfp4", 64, 36, nvfp4},
    {"gguf:q1_0", 128, 18, q1_0},    {"gguf:q2_0", 64, 18, q2_0},       {"gguf:iq1_s", 256, 50},
    {"gguf:iq1_m", 256, 56},         {"gguf:iq2_xxs", 256, 66},         {"gguf:iq2_xs", 256, 74},
    {"gguf:iq2_s", 256, 82},         {"gguf:iq3_xxs", 256, 98},         {"gguf:iq3_s", 256, 110},
};

static bool take_format(OpCall *call, Format *format) {
    const char *name = op_string(call, "format", "");
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = formats[i];
        if (strcmp(name, format->name) == 0) return true;
    }
    return op_refuse(call, true, phrase("the format \"%s\"", name).text);
}

static bool shape_packed(OpCall *call) {
    Format *format = call->params;
    OpInts shape = op_ints(call, SIZE_MAX, "shape");
    if (!take_format(call, format) || !op_dtype_from(call, 0, "output_dtype", DT_FLOAT) ||
        !op_set_shape(call, 0, shape.count, shape.items))
        return false;
    if (!shape.count || shape.items[shape.count - 1] % format->elements)
        return op_fail(call, "attribute shape must end in a multiple of %d, the length of a block", format->elements);
    Size blocks = size_floor_div(type_element_count(&call->out[0].type), format->elements);
    return op_expect_shape(call, 0, SIZES(size_mul(blocks, format->bytes)));
}

static bool run_packed(OpCall *call) {
    const Format *format = call->params;
    if (!op_refuse(call, !format->element, phrase("the codebook of %s", format->name).text)) return false;
    Block block = op_in(call, 0)->data;
    double *y = out_reals(call, 0), *end = y + op_out(call, 0)->count;
    for (; y < end && keep_going(call->error); block += format->bytes)
        for (int i = 0; i < format->elements; i++) *y++ = format->element(block, i);
    return keep_going(call->error);
}

static const OpDef ops[] = {
    {"DequantizePacked", "The tensor that bytes in one of GGUF's block formats stand for.",
     "versions 29; in x:uint8; out y:T; attr format:string, output_dtype:int=1, shape:ints; T = floats, bfloat16;"
     "is dequantizes;",
     CLASS_QUANTIZATION, OP_IN_DOUBLE, shape_packed, run_packed, sizeof(Format)},
};
OP_FAMILY(gguf, "", ops);
