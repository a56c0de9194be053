#include "compare/aim/line.h"

#include <math.h>

enum { OPEN_STEPS = 12, BRACKETED_STEPS = 48, MOST_GROWTH = 1 << 16 };

typedef struct {
    double x, offset;
} Point;

typedef struct {
    const Line *line;
    VEC(double) tried;
    Point best, second; /* the two nearest that differ in offset */
    Point below, above; /* on either side of the goal */
    int flat;
} Search;

static bool is_bracketed(const Search *search) {
    return !isnan(search->below.x) && !isnan(search->above.x);
}

static void note_point(Search *search, Point point) {
    Point *side = point.offset < 0 ? &search->below : &search->above;
    if (isnan(side->x) || is_bracketed(search) || fabs(point.offset) < fabs(side->offset)) *side = point;
    if (point.offset == search->best.offset) return;
    if (isnan(search->best.x) || fabs(point.offset) < fabs(search->best.offset)) {
        search->second = search->best;
        search->best = point;
    } else if (isnan(search->second.x) || fabs(point.offset) < fabs(search->second.offset)) {
        search->second = point;
    }
}

static double secant(Point a, Point b) {
    double step = a.offset * (a.x - b.x) / (b.offset - a.offset), most = MOST_GROWTH * fabs(a.x - b.x);
    return a.x + MAX(-most, MIN(most, step));
}

/* Ever further out, on each side in turn. */
static double widened(Search *search) {
    const double *starts = search->line->starts;
    int turn = search->flat++;
    return starts[0] + (turn % 2 ? -1 : 1) * MAX(1, fabs(starts[1] - starts[0])) * pow(8, 1 + (turn >> 1));
}

static double admissible(const Line *line, double x) {
    x = MAX(line->low, MIN(line->high, x));
    return line->whole ? round(x) : x;
}

static bool was_tried(const Search *search, double x) {
    for (size_t i = 0; i < search->tried.count; i++)
        if (search->tried.items[i] == x) return true;
    return false;
}

/* NaN when there is none. `failed` is the last point if nothing could be read there. */
static double next_point(Search *search, double failed) {
    const Line *line = search->line;
    size_t step = search->tried.count;
    double candidates[3] = {step < 2 ? line->starts[step] : NAN, NAN, NAN};
    if (is_bracketed(search)) {
        candidates[1] = step % 3 ? secant(search->below, search->above) : NAN;
        candidates[2] = search->below.x / 2 + search->above.x / 2;
    } else if (!isnan(search->second.x)) {
        double x = secant(search->best, search->second);
        candidates[1] = isnan(failed) ? x : search->best.x / 2 + failed / 2;
        candidates[2] = 2 * x - search->best.x + (line->whole ? copysign(1, x - search->best.x) : 0);
    }
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (!isnan(candidates[i]) && !was_tried(search, admissible(line, candidates[i])))
            return admissible(line, candidates[i]);
    while (isnan(search->second.x) && search->flat < line->patience) {
        double x = admissible(line, widened(search));
        if (!was_tried(search, x)) return x;
    }
    return NAN;
}

bool line_solve(const Line *line, double *best) {
    Point none = {NAN, NAN};
    Search search = {line, .best = none, .second = none, .below = none, .above = none};
    Reading reading = {0};
    double failed = NAN;
    while (search.tried.count < (is_bracketed(&search) ? BRACKETED_STEPS : OPEN_STEPS)) {
        double x = next_point(&search, failed);
        if (isnan(x) || !line->read(line->context, x, &reading)) break;
        vec_push(&search.tried, x);
        if (reading.met) {
            search.best.x = x;
            break;
        }
        if (reading.seen) note_point(&search, (Point){x, reading.offset});
        failed = reading.seen ? NAN : x;
    }
    *best = search.best.x;
    vec_free(&search.tried);
    return reading.met;
}
