/* Activation functions by name, for the recurrent and fused operators that take one as an attribute. */
#pragma once

#include "ops/interval.h"
#include "ops/op.h"

/* For the signature of an attribute that activation_named reads. */
#define ACTIVATION_NAMES                                                                                               \
    "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid HardSwish Elu Selu Softsign Softplus "  \
    "Clip"

typedef struct {
    double (*function)(double x, double alpha, double beta);
    int parameters; /* how many of alpha and beta it takes */
    double alpha, beta;
} Activation;

/* With its default parameters. Case is ignored. An unknown name is a fault of this attribute. */
bool activation_named(OpCall *call, const char *attribute, const char *name, Activation *activation);
void activation_apply(const Activation *activation, const double *x, double *y, size_t count);
/* Covers a runtime's approximations of it. */
Range activation_range(const Activation *activation, Range x, DType dtype);
Range gelu_range(double (*form)(double), Range x, DType dtype);
Range swish_range(double alpha, Range x, DType dtype);

double gelu(double x);
double gelu_by_tanh(double x);
