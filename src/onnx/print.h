/* What the files that print the text syntax share. */
#pragma once

#include "base/interrupt.h"
#include "onnx/infos.h"
#include "onnx/onnx.h"

typedef struct {
    FILE *out;
    const Model *model;
    PrintOptions *options;
    InfoIndex infos;
    int indent;
    Error *error;
    bool failed;
} Printer;

static inline void put(Printer *printer, const char *text) {
    fputs_unlocked(text, printer->out);
}

static inline void comma_after_first(Printer *printer, size_t index) {
    if (index) put(printer, ", ");
}

static inline bool going(Printer *printer) {
    printer->failed = printer->failed || !keep_going(printer->error);
    return !printer->failed;
}

void print_string(Printer *printer, Name string);
/* Whether it reads back as a name without quotes. */
bool stands_bare(Name name);
void print_name(Printer *printer, Name name);
void print_real(Printer *printer, double real, DType dtype);
void print_type(Printer *printer, const Type *type);
/* In braces. */
void print_elements(Printer *printer, const Weight *weight);
