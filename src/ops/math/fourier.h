/* The discrete Fourier transform of any length, in time n log n. */
#pragma once

#include <complex.h>

/* glibc defines it only for GCC. */
#ifndef CMPLX
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#endif

#include "ops/op.h"

typedef struct {
    double complex *numbers; /* `length` of them go in here, and come out transformed */
    int64_t length, padded;  /* `padded` is the power of two that the work is done in */
    double complex *roots, *chirp, *filter;
} Fourier;

/* Its memory lasts as long as the call. */
bool fourier_plan(OpCall *call, int64_t length, Fourier *fourier);
void fourier_run(const Fourier *fourier);
