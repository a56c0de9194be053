/* Opens, checks, infers and evaluates mutated models. Most mutations change one word or number of a model's text, and
 * so get past the parser to the operators. */
#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "base/interrupt.h"
#include "base/random.h"
#include "eval/eval.h"
#include "fuzz/fuzz.h"
#include "infer/infer.h"
#include "ir/edit.h"
#include "onnx/onnx.h"

enum { OPEN_SIZE = 2, MOST_ELEMENTS = 1 << 12, PATIENCE_MICROSECONDS = 40000 };

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

/* ---- Mutating ---- */

typedef struct {
    size_t start, size;
} Token;

static bool in_token(uint8_t byte) {
    return isalnum(byte) || byte == '_' || byte == '-' || byte == '.';
}

static Token some_token(const uint8_t *bytes, size_t size, Random *random) {
    size_t start = random_below(random, size), end;
    while (start < size && !in_token(bytes[start])) start++;
    for (end = start; end < size && in_token(bytes[end]);) end++;
    while (start && in_token(bytes[start - 1])) start--;
    return (Token){start, end - start};
}

static Phrase replacement_for(const uint8_t *bytes, size_t size, Token token, Random *random) {
    static const char *const NUMBERS[] = {"0",
                                          "1",
                                          "2",
                                          "3",
                                          "5",
                                          "-1",
                                          "-2",
                                          "-5",
                                          "17",
                                          "65536",
                                          "2147483647",
                                          "-2147483648",
                                          "4294967296",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "0,1",
                                          "1,1,1",
                                          "nan",
                                          "inf",
                                          "1e38"};
    Phrase old = phrase("%.*s", (int)token.size, bytes + token.start);
    if (isdigit(old.text[old.text[0] == '-'])) return phrase("%s", NUMBERS[random_below(random, COUNT_OF(NUMBERS))]);
    if (dtype_named(old.text)) return phrase("%s", dtype_name((DType)(1 + random_below(random, DT_COUNT - 1))));
    Token other = some_token(bytes, size, random);
    return random_below(random, 8) ? phrase("%.*s", (int)other.size, bytes + other.start) : phrase("\"\"");
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    Random random = {seed};
    if (!size || bytes[0] != '<' || !random_below(&random, 5)) return LLVMFuzzerMutate(bytes, size, room);
    Token token = some_token(bytes, size, &random);
    Phrase replacement = replacement_for(bytes, size, token, &random);
    size_t length = strlen(replacement.text), end = token.start + token.size;
    if (size - token.size + length > room) return size;
    memmove(bytes + token.start + length, bytes + end, size - end);
    memcpy(bytes + token.start, replacement.text, length);
    return size - token.size + length;
}

/* ---- Running ---- */

static Datum made_up(const Type *type) {
    if (type->kind == TYPE_SEQUENCE || type->kind == TYPE_OPTIONAL) {
        Datum item = made_up(type->element);
        Datum list = datum_new_list(type->kind == TYPE_SEQUENCE ? DATUM_SEQUENCE : DATUM_OPTIONAL,
                                    item.tensor ? item.tensor->dtype : DT_UNDEFINED, item.kind != DATUM_ABSENT);
        if (item.kind) list.list->items[0] = item;
        return list;
    }
    int64_t dims[MAX_RANK];
    int rank = MAX(type->rank, 0);
    size_t count;
    for (int axis = 0; axis < rank; axis++) dims[axis] = size_is_const(type->dims[axis]) ? type->dims[axis] : OPEN_SIZE;
    if (type->kind != TYPE_TENSOR || !dims_count(rank, dims, &count, NULL) || count > MOST_ELEMENTS) return (Datum){0};
    Tensor *tensor = tensor_zeros(type->dtype, rank, dims, NULL);
    for (size_t i = 0; tensor && type->dtype != DT_STRING && i < count; i++)
        tensor_set_int(tensor, i, (int64_t)((i + 1) % 3));
    return datum_of_tensor(tensor);
}

static void evaluate(const Model *model, bool generic) {
    const Graph *graph = model_graph(model, model->main);
    VEC(Feed) feeds = {0};
    Ids wanted = {0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        ValueId input = graph->inputs.items[i].value;
        Datum datum = model_value(model, input)->weight ? (Datum){0} : made_up(infer_type(model, input));
        if (datum.kind) vec_push(&feeds, (Feed){input, datum});
    }
    for (size_t i = 0; i < graph->outputs.count; i++) vec_push(&wanted, graph->outputs.items[i].value);
    Datum *results = NEW_ARRAY(Datum, wanted.count);
    EvalOptions options = {.generic = generic, .memory = 2 << 20, .max_iterations = 50, .partial = true};
    Error error = {0};
    if (eval_values(model, feeds.items, feeds.count, wanted.items, wanted.count, &options, results, NULL, &error))
        for (size_t i = 0; i < wanted.count; i++) datum_release(results[i]);
    for (size_t i = 0; i < feeds.count; i++) datum_release(feeds.items[i].datum);
    free(results);
    vec_free(&wanted);
    vec_free(&feeds);
}

static void on_timer(int number) {
    (void)number;
    interrupt_request();
}

/* Long work is no fault if it answers Ctrl-C, so a timer presses that. */
static void set_timer(long microseconds) {
    signal(SIGVTALRM, on_timer);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
    interrupt_clear();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Error error;
    Model *model = onnx_decode(bytes, size, &error);
    if (!model) return -1;
    set_timer(PATIENCE_MICROSECONDS);
    Faults faults = {0};
    check_model(model, &faults, &error);
    vec_free(&faults);
    Model *draft = model_fork(model);
    infer_record(draft, &(InferenceCounts){0}, &error);
    model_release(draft);
    evaluate(model, size % 2);
    set_timer(0);
    model_release(model);
    return 0;
}
