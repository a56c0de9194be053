#include "tensor/statistics.h"

#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"

typedef struct {
    Statistics *statistics;
    int bin_count;
    long double sum; /* its range holds the square of any double */
} Survey;

typedef void (*Visitor)(Survey *survey, const double *reals, size_t count);

static void find_range(Survey *survey, const double *reals, size_t count) {
    Statistics s = *survey->statistics;
    long double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double real = reals[i];
        if (!isfinite(real)) {
            ++*(isnan(real) ? &s.nan : &s.infinite);
            continue;
        }
        s.finite++;
        s.zeros += real == 0;
        s.lowest = MIN(s.lowest, real);
        s.highest = MAX(s.highest, real);
        sum += real;
    }
    survey->sum += sum;
    *survey->statistics = s;
}

static void find_spread(Survey *survey, const double *reals, size_t count) {
    Statistics *s = survey->statistics;
    /* Halves, so that no difference overflows. */
    double half_range = s->highest / 2 - s->lowest / 2;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(reals[i])) continue;
        long double gap = (long double)reals[i] - s->mean;
        survey->sum += gap * gap;
        int bin = half_range > 0 ? (int)((reals[i] / 2 - s->lowest / 2) / half_range * survey->bin_count) : 0;
        s->bins[MAX(0, MIN(bin, survey->bin_count - 1))]++;
    }
}

static void visit(Survey *survey, Datum datum, Visitor visitor) {
    for (size_t i = datum.kind == DATUM_MAP; datum.list && i < datum.list->count; i++)
        visit(survey, datum.list->items[i], visitor);
    const Tensor *tensor = datum.tensor;
    if (!tensor) return;
    if (visitor == find_range) survey->statistics->count += tensor->count;
    if (tensor->dtype == DT_STRING || dtype_traits(tensor->dtype)->kind == KIND_COMPLEX) return;
    double reals[1024];
    for (size_t at = 0; at < tensor->count && !interrupted(); at += COUNT_OF(reals)) {
        size_t count = MIN(COUNT_OF(reals), tensor->count - at);
        dtype_load_reals(tensor->dtype, (const char *)tensor->data + at * dtype_size(tensor->dtype), reals, count);
        visitor(survey, reals, count);
    }
}

bool statistics_of(Datum datum, int bin_count, Statistics *statistics, Error *error) {
    *statistics = (Statistics){.lowest = INFINITY, .highest = -INFINITY};
    Survey survey = {statistics, bin_count};
    visit(&survey, datum, find_range);
    if (statistics->finite) statistics->mean = (double)(survey.sum / (long double)statistics->finite);
    if (statistics->finite && bin_count > 0) {
        survey.sum = 0;
        visit(&survey, datum, find_spread);
        statistics->deviation = (double)sqrtl(survey.sum / (long double)statistics->finite);
    }
    return keep_going(error);
}

bool statistics_spread(Datum part, int bin_count, Statistics *statistics, double *variance, Error *error) {
    Survey survey = {statistics, bin_count};
    visit(&survey, part, find_spread);
    *variance = (double)(survey.sum / (long double)statistics->finite);
    return keep_going(error);
}

/* Magnitudes are ordered as their bits are, and integers compare in vectors. */
static double float_magnitude(const char *elements, size_t count) {
    enum { ALL_BUT_SIGN = 0x7fffffff, INFINITE_BITS = 0x7f800000 };
    int32_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, elements + i * sizeof bits, sizeof bits);
        bits &= ALL_BUT_SIGN;
        bits &= -(bits < INFINITE_BITS);
        largest = MAX(largest, bits);
    }
    float magnitude;
    memcpy(&magnitude, &largest, sizeof magnitude);
    return magnitude;
}

double statistics_magnitude(Datum datum) {
    if (datum.tensor && datum.tensor->dtype == DT_FLOAT)
        return float_magnitude(datum.tensor->data, datum.tensor->count);
    Statistics statistics = {0};
    visit(&(Survey){&statistics}, datum, find_range);
    return MAX(-statistics.lowest, statistics.highest);
}
