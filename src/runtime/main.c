/* govsh-runtime LIBRARY SECONDS: runs models in onnxruntime, so that its crash or hang ends only this process.
 *
 * Standard input holds commands, each word of which ends in a NUL. Each gets a line: "ok" and its figures, or "failed"
 * and the runtime's words, or "unable" and why it was not asked. The first line is that of opening the library. A
 * command that takes longer than SECONDS ends the process by SIGALRM. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/child.h"
#include "base/vec.h"
#include "onnx/data.h"
#include "onnx/door.h"
#include "runtime/values.h"

enum { SLOT_COUNT = 2, MOST_WORDS = 4 };

/* A model, and what it is to be fed. */
typedef struct {
    Session *session;
    VEC(const char *) input_names;
    VEC(OrtValue *) inputs;
    VEC(char *) output_names;
} Slot;

static const char *const KINDS[] = {"", "tensor", "sequence", "optional", "map"};

static Slot slots[SLOT_COUNT], *slot = slots;
static unsigned time_limit;

static double processor_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

typedef struct {
    double wall, processor;
} Stopwatch;

static Stopwatch stopwatch_start(void) {
    return (Stopwatch){clock_seconds(), processor_seconds()};
}

static void stopwatch_report(Stopwatch start, Text *reply) {
    Stopwatch now = stopwatch_start();
    text_format(reply, " %.9f %.9f", now.wall - start.wall, now.processor - start.processor);
}

static int number_of(const char *word) {
    return (int)strtol(word, NULL, 10);
}

/* use SLOT: later commands are about this one. */
static bool use(const Name *words, Text *reply, Error *error) {
    (void)reply, (void)error;
    slot = &slots[(unsigned)number_of(words[0]) % SLOT_COUNT];
    return true;
}

static bool trace_into(Options *options, Name folder, Error *error) {
    static const char weights_key[] = "session.optimized_model_external_initializers_file_name";
    return ort_ok(ort.enable_profiling(options, name_format("%s/profile", folder)), error) &&
           ort_ok(ort.set_optimized_model_file_path(options, name_format("%s/as_run.onnx", folder)), error) &&
           ort_ok(ort.add_session_config_entry(options, weights_key, "as_run.data"), error);
}

static bool list_outputs(Error *error) {
    size_t count = 0;
    if (!ort_ok(ort.session_get_output_count(slot->session, &count), error)) return false;
    slot->output_names.count = 0;
    for (size_t i = 0; i < count; i++) {
        vec_push(&slot->output_names, NULL);
        if (!ort_ok(ort.session_get_output_name(slot->session, i, ort.allocator, &vec_last(&slot->output_names)),
                    error))
            return false;
    }
    return true;
}

/* load MODEL LEVEL THREADS FOLDER: gives wall and processor seconds. Unless FOLDER is empty, it gets the model as the
 * runtime has optimized it, and at `unload` a profile. */
static bool load(const Name *words, Text *reply, Error *error) {
    Options *options = NULL;
    bool ready = ort_ok(ort.create_session_options(&options), error) &&
                 ort_ok(ort.set_session_graph_optimization_level(options, number_of(words[1])), error) &&
                 ort_ok(ort.set_intra_op_num_threads(options, number_of(words[2])), error) &&
                 (!*words[3] || trace_into(options, words[3], error));
    Stopwatch start = stopwatch_start();
    bool loaded = ready && ort_ok(ort.create_session(ort.environment, words[0], options, &slot->session), error);
    stopwatch_report(start, reply);
    ort.release_session_options(options);
    return loaded && list_outputs(error);
}

static bool unload(const Name *words, Text *reply, Error *error) {
    (void)words, (void)reply, (void)error;
    ort.release_session(slot->session);
    slot->session = NULL;
    return true;
}

/* clear: forgets what was fed. */
static bool clear(const Name *words, Text *reply, Error *error) {
    (void)words, (void)reply, (void)error;
    while (slot->inputs.count) ort.release_value(vec_pop(&slot->inputs));
    slot->input_names.count = 0;
    return true;
}

/* feed NAME KIND FILE */
static bool feed(const Name *words, Text *reply, Error *error) {
    (void)reply;
    DatumKind kind = DATUM_MAP;
    while (kind > DATUM_TENSOR && strcmp(KINDS[kind], words[1]) != 0) kind--;
    Datum datum = {0};
    OrtValue *value = NULL;
    bool made = data_load(words[2], kind, &datum, error) && value_of_datum(datum, &value, error);
    datum_release(datum);
    if (!made) error->kind = ERROR_UNSUPPORTED;
    if (!value) return made;
    vec_push(&slot->input_names, words[0]);
    vec_push(&slot->inputs, value);
    return made;
}

static bool save(OrtValue *value, Name path, Text *reply, Error *error) {
    Datum datum = {0};
    Replacement file = {0};
    bool saved = datum_of_value(value, &datum, error) && door_open(&file, path, CONTENT_TENSORS, error) &&
                 data_write(datum, NULL, &file, error) && replace_commit(&file, error);
    text_format(reply, " %s", KINDS[datum.kind]);
    replace_end(&file);
    datum_release(datum);
    return saved;
}

/* run PREFIX: gives wall and processor seconds. Unless PREFIX is empty, it writes output N, from 1, to PREFIXN.pb, and
 * gives the kind of each. */
static bool run(const Name *words, Text *reply, Error *error) {
    if (!slot->session) return fail_as(error, ERROR_UNSUPPORTED, "no model is loaded");
    size_t count = slot->output_names.count;
    OrtValue **outputs = NEW_ARRAY(OrtValue *, count + 1);
    Stopwatch start = stopwatch_start();
    Status *status = ort.run(slot->session, NULL, slot->input_names.items, (const OrtValue *const *)slot->inputs.items,
                             slot->inputs.count, (const char *const *)slot->output_names.items, count, outputs);
    stopwatch_report(start, reply);
    bool ran = ort_ok(status, error);
    for (size_t i = 0; i < count; i++) {
        if (ran && *words[0]) ran = save(outputs[i], name_format("%s%zu.pb", words[0], i + 1), reply, error);
        ort.release_value(outputs[i]);
    }
    free((void *)outputs);
    return ran;
}

/* race SECONDS LEAST MOST: runs the loaded models in turns for about so long, in at least and at most so many rounds,
 * and gives wall and processor seconds of each run, by round and then by slot. The order is reversed in each round, so
 * that neither a drift nor a warm cache favours one. */
static bool race(const Name *words, Text *reply, Error *error) {
    double deadline = clock_seconds() + strtod(words[0], NULL);
    int least = number_of(words[1]), most = number_of(words[2]);
    bool ran = true;
    for (int round = 0; ran && round < most && (round < least || clock_seconds() < deadline); round++) {
        Text times[SLOT_COUNT] = {0};
        for (int turn = 0; ran && turn < SLOT_COUNT; turn++) {
            slot = &slots[round % 2 ? SLOT_COUNT - 1 - turn : turn];
            alarm(time_limit);
            if (slot->session) ran = run(&(Name){""}, &times[slot - slots], error);
        }
        for (Text *time = times; time < times + SLOT_COUNT; time++) {
            text_add(reply, text_string(time));
            text_free(time);
        }
    }
    return ran;
}

/* peak: gives the most bytes that the process has held. getrusage would count what govsh held before the exec. */
static bool peak(const Name *words, Text *reply, Error *error) {
    (void)words;
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return fail_system(error, "cannot read /proc/self/status");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, key, strlen(key))) text_format(reply, " %lld", 1024 * strtoll(line + strlen(key), NULL, 10));
    fclose(status);
    return true;
}

typedef struct {
    const char *name;
    size_t word_count;
    bool (*obey)(const Name *words, Text *reply, Error *error);
} Command;

static const Command COMMANDS[] = {
    {"use", 1, use},   {"load", 4, load}, {"unload", 0, unload}, {"clear", 0, clear},
    {"feed", 3, feed}, {"run", 1, run},   {"race", 3, race},     {"peak", 0, peak},
};

/* NULL at the end of input. */
static Name read_word(void) {
    static char *word;
    static size_t room;
    return getdelim(&word, &room, '\0', stdin) > 0 ? name_of(word) : NULL;
}

static bool obey(Name name, Text *reply, Error *error) {
    for (const Command *command = COMMANDS; command < COMMANDS + COUNT_OF(COMMANDS); command++) {
        if (strcmp(command->name, name) != 0) continue;
        Name words[MOST_WORDS];
        for (size_t i = 0; i < command->word_count; i++) words[i] = name_or_empty(read_word());
        return command->obey(words, reply, error);
    }
    return fail_as(error, ERROR_UNSUPPORTED, "there is no command '%s'", name);
}

static void answer(int descriptor, bool done, const char *figures, const Error *error) {
    if (done)
        dprintf(descriptor, "ok%s\n", figures);
    else
        dprintf(descriptor, "%s %s\n", error->kind == ERROR_INVALID ? "failed" : "unable", error->message);
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("govsh-runtime is run by govsh: see `help bench`\n", stderr);
        return 2;
    }
    /* What the runtime prints must not pass for an answer. */
    int answers = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    time_limit = (unsigned)number_of(arguments[2]);
    Error error = {0};
    alarm(time_limit);
    bool opened = ort_open(arguments[1], &error);
    answer(answers, opened, name_format(" %s", opened ? ort.release : ""), &error);
    for (Name name; opened && (name = read_word());) {
        Text reply = {0};
        alarm(time_limit);
        bool done = obey(name, &reply, &error);
        answer(answers, done, text_string(&reply), &error);
        text_free(&reply);
    }
    /* Taking a large model apart would only cost time. */
    _Exit(0);
}
