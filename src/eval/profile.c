#include "eval/profile.h"

#include <math.h>

#include "tensor/heap.h"

static ProfileRow *row_of(Profile *profile, NodeId node) {
    uint64_t *position = map_slot(&profile->row_of_node, node);
    if (!*position) {
        vec_push(&profile->rows, (ProfileRow){node});
        *position = profile->rows.count;
    }
    return &profile->rows.items[*position - 1];
}

static bool note_step(void *context, const EvalStep *step, Error *error) {
    (void)error;
    Profile *profile = context;
    ProfileRow *row = row_of(profile, step->node->id);
    size_t bytes = 0;
    for (size_t port = 0; port < step->node->output_count; port++) bytes += datum_bytes(step->outputs[port]);
    row->runs++;
    row->bytes = MAX(row->bytes, bytes);
    row->arithmetic += isnan(step->arithmetic) ? 0 : step->arithmetic;
    row->seconds += step->seconds - profile->inner_seconds[step->depth + 1];
    profile->inner_seconds[step->depth + 1] = 0;
    profile->inner_seconds[step->depth] += step->seconds;
    if (heap_in_use() > profile->bytes_before + profile->peak_bytes)
        profile->peak_bytes = heap_in_use() - profile->bytes_before;
    return true;
}

void profile_attach(Profile *profile, EvalOptions *options) {
    profile->bytes_before = heap_in_use();
    options->observe = note_step;
    options->observes_no_inputs = true;
    options->context = profile;
}

void profile_free(Profile *profile) {
    vec_free(&profile->rows);
    map_free(&profile->row_of_node);
}
