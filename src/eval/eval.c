/* An evaluation from start to end: its feeds, its limits, its outermost plan and its results. */
#include <unistd.h>

#include "base/interrupt.h"
#include "eval/reuse.h"
#include "ops/call.h"
#include "tensor/heap.h"
#include "tensor/simd.h"

static size_t memory_setting;

void eval_set_memory(size_t bytes) {
    memory_setting = bytes;
}

size_t eval_memory(void) {
    if (!memory_setting) memory_setting = (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)sysconf(_SC_PAGESIZE);
    return memory_setting;
}

/* ---- Feeds ---- */

/* In a widened run a caller may give a plain double where the model has a narrower float. */
static bool widen_feed(const Model *model, Feed *feed, Error *error) {
    const Tensor *tensor = feed->datum.tensor;
    if (!tensor || tensor->dtype != DT_DOUBLE || tensor->stands_for) return true;
    const Port *port = value_input_port(model, model_value(model, feed->value));
    Tensor *wide = tensor_widen(tensor, port && port->type ? port->type->dtype : DT_DOUBLE, error);
    tensor_release(tensor);
    feed->datum = datum_of_tensor(wide);
    return wide != NULL;
}

/* An absent datum feeds nothing. */
static bool adopt_feeds(Evaluation *evaluation, const Feed *feeds, Feed *own, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++) {
        own[i] = (Feed){feeds[i].value, datum_retain(feeds[i].datum)};
        if (evaluation->options->widened && !widen_feed(evaluation->model, &own[i], error)) return false;
        if (own[i].datum.kind) map_put_pointer(&evaluation->fed, own[i].value, &own[i]);
    }
    return true;
}

/* ---- The outermost plan ---- */

typedef struct {
    Frame frame;
    NodeId failed;
    Error *error, later; /* the first failure is kept in `error`, and those after it go to `later` */
} Outermost;

/* Where the next failure is to be told. */
static Error *next_error(Outermost *run) {
    return run->error->kind ? &run->later : run->error;
}

/* After a failure that was told in `told`: whether the run goes on. */
static bool survives(Outermost *run, const Error *told, NodeId node) {
    const Evaluation *evaluation = run->frame.evaluation;
    bool goes_on = evaluation->options->partial && !evaluation->stopped && told->kind != ERROR_INTERRUPTED;
    if (told == run->error || !goes_on) run->failed = node;
    if (told != run->error && !goes_on) *run->error = *told;
    return goes_on;
}

static bool reads_failed(const Frame *frame, const Instruction *instruction) {
    for (size_t i = 0; i < instruction->read_count; i++)
        if (frame->cells[plan_reads(frame->plan, instruction)[i]].failed) return true;
    return false;
}

static bool run_instructions(Outermost *run, Reuse *reuse) {
    Frame *frame = &run->frame;
    Evaluation *evaluation = frame->evaluation;
    evaluation->total = frame->plan->instructions.count;
    for (; evaluation->done < evaluation->total; evaluation->done++) {
        const Instruction *instruction = &frame->plan->instructions.items[evaluation->done];
        Error *error = next_error(run);
        double arithmetic;
        if (reuse && !reuse->needed[evaluation->done]) continue;
        if (error != run->error && reads_failed(frame, instruction))
            frame_skip(frame, instruction);
        else if (!frame_execute(frame, instruction, reuse ? &arithmetic : NULL, error)) {
            if (!survives(run, error, instruction->node->id)) return false;
        } else if (reuse)
            reuse_offer(reuse, instruction, arithmetic);
    }
    return true;
}

static bool take_result(Frame *frame, uint32_t slot, Datum *result, Error *error) {
    Datum datum;
    if (!frame_take(frame, slot, &datum, error)) return false;
    bool ok = true;
    if (frame->evaluation->options->widened && (datum.list || (datum.tensor && dtype_is_float(datum.tensor->dtype))))
        ok = datum_widen(datum, result, error);
    else
        *result = datum_retain(datum);
    datum_release(datum);
    if (!ok || !result->tensor || tensor_is_aligned(result->tensor)) return ok;
    Tensor *loose = result->tensor;
    *result = datum_of_tensor(tensor_copy(loose, error));
    tensor_release(loose);
    return result->tensor != NULL;
}

/* Before any work is done. */
static bool has_all_inputs(const Model *model, const Plan *plan, Error *error) {
    for (size_t i = 1; i < plan->slots.count; i++)
        if (plan->slots.items[i].source == SLOT_MISSING) return fail_missing(model, plan->slots.items[i].value, error);
    return true;
}

static bool run_plan(Outermost *run, Datum *results) {
    Frame *frame = &run->frame;
    const EvalOptions *options = frame->evaluation->options;
    if (!options->partial && !has_all_inputs(frame->evaluation->model, frame->plan, run->error)) return false;
    frame_open(frame);
    for (size_t i = 0; options->discard && i < frame->plan->results.count; i++)
        frame->cells[frame->plan->results.items[i]].remaining--;
    Reuse reuse = {0};
    if (options->reuse && !options->observe && !options->discard && !options->random_identity)
        reuse_open(&reuse, frame);
    bool ok = run_instructions(run, reuse.frame ? &reuse : NULL);
    reuse_close(&reuse);
    for (size_t i = 0; ok && !options->discard && i < frame->plan->results.count; i++) {
        Error *error = next_error(run);
        ok = take_result(frame, frame->plan->results.items[i], &results[i], error) || survives(run, error, 0);
    }
    frame_close(frame);
    return ok;
}

static bool run_within_limits(Outermost *run, Datum *results) {
    const EvalOptions *options = run->frame.evaluation->options;
    size_t allowed = MIN(options->memory ? options->memory : eval_memory(), SIZE_MAX - heap_in_use());
    size_t outer_limit = heap_set_limit(0);
    heap_set_limit(MIN(outer_limit, heap_in_use() + allowed));
    SimdLevel outer_level = simd_set_level(options->generic ? SIMD_GENERIC : simd_level());
    bool ok = run_plan(run, results);
    simd_set_level(outer_level);
    heap_set_limit(outer_limit);
    return ok;
}

static void evaluation_free(Evaluation *evaluation) {
    progress_end(&evaluation->progress);
    for (size_t i = 0; i < evaluation->plans.capacity; i++) {
        uint64_t graph = evaluation->plans.entries[i].key;
        Plan *plan = graph ? map_get_pointer(&evaluation->plans, graph) : NULL;
        if (plan) plan_free(plan);
        free(plan);
    }
    map_free(&evaluation->plans);
    map_free(&evaluation->sizes);
    map_free(&evaluation->fed);
}

bool eval_values(const Model *model, const Feed *feeds, size_t feed_count, const ValueId *wanted, size_t wanted_count,
                 const EvalOptions *options, Datum *results, NodeId *failed, Error *error) {
    static const EvalOptions defaults;
    Evaluation evaluation = {model, options ? options : &defaults, .progress = progress_start("evaluating nodes")};
    Plan plan = {0};
    Error unheard;
    Outermost run = {.frame = {&evaluation, &plan}, .error = error ? error : &unheard};
    run.error->kind = ERROR_NONE;
    run.error->message[0] = '\0';
    for (size_t i = 0; i < wanted_count; i++) results[i] = (Datum){0};

    Feed *own = NEW_ARRAY(Feed, feed_count + 1);
    bool ok = eval_check_feeds(model, feeds, feed_count, evaluation.options->widened, run.error) &&
              adopt_feeds(&evaluation, feeds, own, feed_count, run.error) &&
              plan_compile(&plan, model, 0, &evaluation.fed, wanted, wanted_count, run.error) &&
              run_within_limits(&run, results);
    for (size_t i = 0; !ok && i < wanted_count; i++) {
        datum_release(results[i]);
        results[i] = (Datum){0};
    }
    if (failed) *failed = run.failed;
    for (size_t i = 0; i < feed_count; i++) datum_release(own[i].datum);
    free(own);
    plan_free(&plan);
    evaluation_free(&evaluation);
    return ok;
}
