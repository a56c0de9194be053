/* Size expressions. One must have the value of its text, whatever its normal form, and must print as a text that has
 * that value too. */
#include "ir/size.h"

#include <string.h>

#include "base/memory.h"
#include "fuzz/fuzz.h"

enum { SYMBOLS = 3, MOST_TOKENS = 60 };

static Size value_of_symbol(void *context, Size leaf) {
    const uint8_t *values = context;
    Name name = size_symbol_name(leaf);
    return name && name_size(name) == 1 && (unsigned)(*name - 'a') < SYMBOLS ? values[*name - 'a'] : leaf;
}

/* Each byte is a token. With `values` the symbols are written as numbers, so that parsing is plain arithmetic. */
static Size parse_tokens(const uint8_t *bytes, size_t size, const uint8_t *values) {
    static const char *const TOKENS[] = {"a", "b", "c", "0",  "1", "2", "3", "4", "12",   "4611686018427387904",
                                         "+", "-", "*", "//", "%", "(", ")", ",", "min(", "max("};
    Text text = {0};
    for (size_t i = 0; i < MIN(size, MOST_TOKENS); i++) {
        size_t token = bytes[i] % COUNT_OF(TOKENS);
        if (values && token < SYMBOLS)
            text_format(&text, " %d", values[token]);
        else
            text_format(&text, " %s", TOKENS[token]);
    }
    Size parsed = size_parse(name_of_bytes(text.bytes, text.size));
    text_free(&text);
    return parsed;
}

static Size printed_and_parsed(Size size) {
    Text text = {0};
    size_print(&text, size);
    Size again = size_parse(name_of_bytes(text.bytes, text.size));
    text_free(&text);
    return again;
}

static void require_value(Size size, uint8_t *values, Size expected, const char *promise) {
    Size value = size_map_leaves(size, value_of_symbol, values);
    if (!size_is_const(value) || value == expected) return;
    fprintf(stderr, "%s is %s at %d, %d and %d, not %s\n", size_text(size).text, size_text(value).text, values[0],
            values[1], values[2], size_text(expected).text);
    require(false, promise, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size <= SYMBOLS) return -1;
    printed_and_parsed(size_parse(name_of_bytes((const char *)bytes, size)));
    uint8_t values[SYMBOLS] = {bytes[0] % 14, bytes[1] % 14, bytes[2] % 14};
    Size expected = parse_tokens(bytes + SYMBOLS, size - SYMBOLS, values);
    if (!size_is_const(expected)) return 0;
    Size expression = parse_tokens(bytes + SYMBOLS, size - SYMBOLS, NULL);
    require_value(expression, values, expected, "the normal form has the value of the text");
    require_value(printed_and_parsed(expression), values, expected, "a printed size has its value");
    return 0;
}
