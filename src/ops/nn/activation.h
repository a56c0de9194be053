/* Activation functions by name, for the recurrent and fused operators that take one as an attribute. */
#pragma once

#include "ops/op.h"

typedef struct {
    double (*function)(double x, double alpha, double beta);
    int parameters; /* how many of alpha and beta it takes */
    double alpha, beta;
} Activation;

/* With its default parameters. Case is ignored. An unknown name is a fault of this attribute. */
bool activation_named(OpCall *call, const char *attribute, const char *name, Activation *activation);
void activation_apply(const Activation *activation, const double *x, double *y, size_t count);

double gelu(double x);
double gelu_by_tanh(double x);
