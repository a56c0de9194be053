/* A power of two is halved in place (Cooley and Tukey). Any other length becomes a convolution (Bluestein). */
#include "ops/math/fourier.h"

static double complex turn(double fraction) {
    return CMPLX(cos(2 * M_PI * fraction), -sin(2 * M_PI * fraction));
}

static void transform_padded(const Fourier *fourier, double complex *x) {
    int64_t size = fourier->padded;
    for (int64_t i = 1, reversed = 0; i < size; i++) {
        int64_t bit = size / 2;
        for (; reversed & bit; bit /= 2) reversed ^= bit;
        reversed |= bit;
        if (i >= reversed) continue;
        double complex first = x[i];
        x[i] = x[reversed];
        x[reversed] = first;
    }
    for (int64_t half = 1; half < size; half *= 2) {
        for (int64_t start = 0, step = size / 2 / half; start < size; start += 2 * half) {
            for (int64_t i = 0; i < half; i++) {
                double complex odd = x[start + half + i] * fourier->roots[i * step];
                x[start + half + i] = x[start + i] - odd;
                x[start + i] += odd;
            }
        }
    }
}

bool fourier_plan(OpCall *call, int64_t length, Fourier *fourier) {
    if (length > INT32_MAX)
        return fail_as(call->error, ERROR_LIMIT, "a transform may have at most %d points", INT32_MAX);
    int64_t size = 1;
    while (size != length && size < 2 * length) size *= 2;
    double complex *memory = op_scratch(call, (size_t)size, 4 * sizeof *memory);
    if (!memory) return false;
    *fourier = (Fourier){memory, length, size, memory + size, memory + 2 * size, memory + 3 * size};
    for (int64_t i = 0; i < size / 2; i++) fourier->roots[i] = turn((double)i / (double)size);
    if (size == length) return true;
    for (int64_t i = 0; i < length; i++) {
        fourier->chirp[i] = turn((double)(i * i % (2 * length)) / (double)(2 * length));
        fourier->filter[i] = fourier->filter[(size - i) % size] = conj(fourier->chirp[i]) / (double)size;
    }
    transform_padded(fourier, fourier->filter);
    return true;
}

void fourier_run(const Fourier *fourier) {
    double complex *x = fourier->numbers;
    bool chirped = fourier->padded != fourier->length;
    for (int64_t i = 0; chirped && i < fourier->padded; i++) x[i] = i < fourier->length ? x[i] * fourier->chirp[i] : 0;
    transform_padded(fourier, x);
    if (!chirped) return;
    for (int64_t i = 0; i < fourier->padded; i++) x[i] = conj(x[i] * fourier->filter[i]);
    transform_padded(fourier, x);
    for (int64_t i = 0; i < fourier->length; i++) x[i] = conj(x[i]) * fourier->chirp[i];
}
