// TAP for tests in C: each check is one test point, and main ends with `return tap_done();`.
#pragma once

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static int tap_count, tap_failures;

// Each takes a printf-style name last, and returns whether it passed.
#define OK(condition, ...) tap_point((condition), __FILE__, __LINE__, __VA_ARGS__)
#define EQUAL_INT(got, want, ...) (tap_point(tap_same_int((got), (want)), __FILE__, __LINE__, __VA_ARGS__))
#define EQUAL_TEXT(got, want, ...) (tap_point(tap_same_text((got), (want)), __FILE__, __LINE__, __VA_ARGS__))
#define CLOSE(got, want, tolerance, ...)                                                                               \
    (tap_point(tap_close((got), (want), (tolerance)), __FILE__, __LINE__, __VA_ARGS__))

__attribute__((format(printf, 4, 5))) static inline bool tap_point(bool passed, const char *file, int line,
                                                                   const char *name, ...) {
    va_list arguments;
    va_start(arguments, name);
    printf("%s %d - ", passed ? "ok" : "not ok", ++tap_count);
    vprintf(name, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    if (!passed) fprintf(stderr, "# failed at %s:%d\n", file, line);
    tap_failures += !passed;
    return passed;
}

static inline bool tap_same_int(long long got, long long want) {
    if (got != want) fprintf(stderr, "# got %lld, expected %lld\n", got, want);
    return got == want;
}

static inline bool tap_same_text(const char *got, const char *want) {
    bool same = got && strcmp(got, want) == 0;
    if (!same) fprintf(stderr, "# got \"%s\", expected \"%s\"\n", got ? got : "(null)", want);
    return same;
}

static inline bool tap_close(double got, double want, double tolerance) {
    bool close = got == want || fabs(got - want) <= tolerance || (isnan(got) && isnan(want));
    if (!close) fprintf(stderr, "# got %.17g, expected %.17g within %g\n", got, want, tolerance);
    return close;
}

static inline int tap_done(void) {
    printf("1..%d\n", tap_count);
    return tap_failures > 0;
}
