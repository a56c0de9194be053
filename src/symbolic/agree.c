/* Whether two constants are equal, by going through every place at which they read their weights. */
#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "ir/size_form.h"
#include "symbolic/store.h"

enum { MAX_READS = 16, MAX_AXES = 16, MAX_OPERATIONS = 64, CHUNK = 256 };
/* An optimizer that folds in the weights' own type rounds after each operation. */
enum { FOLDING_ROUNDINGS = 6 };

typedef struct {
    Variable variable;
    int64_t length, steps[MAX_READS];
} Axis;

typedef struct {
    Terms *terms;
    Term reads[MAX_READS];
    int64_t places[MAX_READS];
    Axis axes[MAX_AXES]; /* the first is the one that a chunk runs along */
    int read_count, axis_count, operations;
    double elements; /* of the weights */
} Grid;

static const Tensor *tensor_of(const Grid *grid, int read) {
    return grid->terms->tables.items[term_word(grid->terms, grid->reads[read], 0)].tensor;
}

static int read_of(const Grid *grid, Term term) {
    int read = 0;
    while (read < grid->read_count && grid->reads[read] != term) read++;
    return read;
}

static bool add_read(Grid *grid, Term term) {
    int read = read_of(grid, term);
    Index index;
    if (read < grid->read_count) return true;
    if (read == MAX_READS || !index_unpack(grid->terms, term_operand(grid->terms, term, 1), &index)) return false;
    grid->reads[grid->read_count++] = term;
    grid->places[read] = index.offset;
    grid->elements += (double)tensor_of(grid, read)->count;
    for (int i = 0; i < index.count; i++) {
        Variable variable = index.parts[i].variable;
        int axis = 0;
        while (axis < grid->axis_count && grid->axes[axis].variable != variable) axis++;
        if (axis == MAX_AXES) return false;
        if (axis == grid->axis_count)
            grid->axes[grid->axis_count++] =
                (Axis){variable, size_traits(grid->terms->variables.items[variable].bound).range.most};
        grid->axes[axis].steps[read] = index.parts[i].step;
    }
    return true;
}

static bool add_reads(Grid *grid, Term term) {
    TermRecord record = term_record(grid->terms, term);
    if (++grid->operations > MAX_OPERATIONS) return false;
    if (record.kind == TERM_WEIGHT) return add_read(grid, term);
    for (size_t i = 0; record.kind != TERM_NUMBER && i < record.count; i++)
        if (!add_reads(grid, term_operand(grid->terms, term, i))) return false;
    return true;
}

static int64_t longest_step(const Axis *axis) {
    int64_t longest = 0;
    for (int read = 0; read < MAX_READS; read++) longest = MAX(longest, llabs(axis->steps[read]));
    return longest;
}

static int compare_axes(const void *a, const void *b) {
    return (longest_step(a) > longest_step(b)) - (longest_step(a) < longest_step(b));
}

static bool continues(const Axis *inner, const Axis *outer) {
    for (int read = 0; read < MAX_READS; read++)
        if (outer->steps[read] != inner->steps[read] * inner->length) return false;
    return true;
}

/* Gives the number of places. */
static double arrange_axes(Grid *grid) {
    if (!grid->axis_count) grid->axes[grid->axis_count++] = (Axis){0, 1};
    qsort(grid->axes, (size_t)grid->axis_count, sizeof *grid->axes, compare_axes);
    double places = (double)grid->axes[0].length;
    int last = 0;
    for (int axis = 1; axis < grid->axis_count; axis++) {
        places *= (double)grid->axes[axis].length;
        if (continues(&grid->axes[last], &grid->axes[axis]))
            grid->axes[last].length *= grid->axes[axis].length;
        else
            grid->axes[++last] = grid->axes[axis];
    }
    grid->axis_count = last + 1;
    return places;
}

/* ---- A chunk at a time ---- */

/* `scale` is the size of the numbers that went into a value, of which its rounding error is a share. */
typedef struct {
    double value[CHUNK], scale[CHUNK];
} Chunk;

static const char *element_of(const Grid *grid, int read, int64_t position) {
    const Tensor *tensor = tensor_of(grid, read);
    int64_t place = grid->places[read] + position * grid->axes[0].steps[read];
    return (const char *)tensor->data + place * (int64_t)dtype_size(tensor->dtype);
}

static void load(const Grid *grid, Term term, int64_t start, size_t count, double *values) {
    int read = read_of(grid, term);
    int64_t step = read < grid->read_count ? grid->axes[0].steps[read] : 0;
    size_t run = step == 1 ? count : 1;
    values[0] = term_record(grid->terms, term).low;
    for (size_t i = 0; read < grid->read_count && i < (step ? count : 1); i += run)
        dtype_load_reals(tensor_of(grid, read)->dtype, element_of(grid, read, start + (int64_t)i), values + i, run);
    for (size_t i = 1; !step && i < count; i++) values[i] = values[0];
}

static void evaluate(const Grid *grid, Term term, int64_t start, size_t count, Chunk *x) {
    TermKind kind = term_kind(grid->terms, term);
    if (kind <= TERM_WEIGHT) {
        load(grid, term, start, count, x->value);
        for (size_t i = 0; i < count; i++) x->scale[i] = fabs(x->value[i]);
        return;
    }
    Chunk y;
    evaluate(grid, term_operand(grid->terms, term, 0), start, count, x);
    if (kind == TERM_CONSTANT_PLUS || kind == TERM_CONSTANT_TIMES)
        evaluate(grid, term_operand(grid->terms, term, 1), start, count, &y);
    for (size_t i = 0; kind == TERM_CONSTANT_PLUS && i < count; i++) {
        x->value[i] += y.value[i];
        x->scale[i] += y.scale[i];
    }
    for (size_t i = 0; kind == TERM_CONSTANT_TIMES && i < count; i++) {
        x->value[i] *= y.value[i];
        x->scale[i] *= y.scale[i];
    }
    /* What cancelled before a quotient or a root earns no allowance, which could be as large as the result. */
    for (size_t i = 0; kind > TERM_CONSTANT_TIMES && i < count; i++) {
        x->value[i] = kind == TERM_CONSTANT_ROOT ? sqrt(x->value[i]) : 1 / x->value[i];
        x->scale[i] = fabs(x->value[i]);
    }
}

static bool chunks_agree(const Grid *grid, const Term *pair, int64_t start, size_t count) {
    Terms *terms = grid->terms;
    Chunk a, b;
    evaluate(grid, pair[0], start, count, &a);
    evaluate(grid, pair[1], start, count, &b);
    if (!terms->rules.over_reals) return memcmp(a.value, b.value, count * sizeof *a.value) == 0;
    bool stored = term_kind(terms, pair[0]) <= TERM_WEIGHT && term_kind(terms, pair[1]) <= TERM_WEIGHT;
    double share = stored ? 0 : FOLDING_ROUNDINGS * terms->rounding;
    double least = terms->rounding > 0x1p-25 ? 0x1p-126 : 0x1p-1022; /* the smallest normal number */
    size_t agreeing = 0;
    for (size_t i = 0; i < count; i++)
        agreeing += fabs(a.value[i] - b.value[i]) <= share * (MAX(a.scale[i], b.scale[i]) + least);
    return agreeing == count;
}

static bool rows_are_one(const Grid *grid, const Term *pair) {
    const Axis *row = &grid->axes[0];
    if (term_kind(grid->terms, pair[0]) != TERM_WEIGHT || term_kind(grid->terms, pair[1]) != TERM_WEIGHT) return false;
    DType dtype = tensor_of(grid, 0)->dtype;
    return row->steps[0] == 1 && row->steps[1] == 1 && dtype == tensor_of(grid, 1)->dtype &&
           memcmp(element_of(grid, 0, 0), element_of(grid, 1, 0), (size_t)row->length * dtype_size(dtype)) == 0;
}

static bool agree_along(Grid *grid, const Term *pair, int axis) {
    const Axis *own = &grid->axes[axis];
    bool agreed = !interrupted();
    if (axis == 0) {
        if (rows_are_one(grid, pair)) return true;
        for (int64_t start = 0; agreed && start < own->length; start += CHUNK)
            agreed = chunks_agree(grid, pair, start, (size_t)MIN(CHUNK, own->length - start));
        return agreed;
    }
    for (int64_t position = 0; agreed && position < own->length; position++) {
        agreed = agree_along(grid, pair, axis - 1);
        for (int read = 0; read < grid->read_count; read++) grid->places[read] += own->steps[read];
    }
    for (int read = 0; agreed && read < grid->read_count; read++) grid->places[read] -= own->steps[read] * own->length;
    return agreed;
}

static bool agree_everywhere(Terms *terms, Term a, Term b) {
    enum { PLACES_PER_ELEMENT = 8, FEW_PLACES = 1 << 16 };
    Grid grid = {terms};
    if (!add_reads(&grid, a) || !add_reads(&grid, b)) return false;
    double places = arrange_axes(&grid);
    /* At no place at all, any two would agree. */
    if (places < 1 || places > PLACES_PER_ELEMENT * grid.elements + FEW_PLACES) return false;
    return agree_along(&grid, (Term[]){a, b}, grid.axis_count - 1);
}

bool constants_agree(Terms *terms, Term a, Term b) {
    if (a == b) return true;
    if (term_kind(terms, a) == TERM_NUMBER && term_kind(terms, b) == TERM_NUMBER)
        return terms->rules.over_reals && term_record(terms, a).low == term_record(terms, b).low;
    uint64_t key = (uint64_t)MIN(a, b) << 32 | MAX(a, b);
    if (!map_has(&terms->agreements, key)) map_put(&terms->agreements, key, agree_everywhere(terms, a, b));
    return map_get(&terms->agreements, key);
}
