#include <string.h>

#include "ops/op.h"

static const char *const classes[CLASS_COUNT] = {[CLASS_OTHER] = "other",
                                                 [CLASS_ELEMENTWISE] = "elementwise",
                                                 [CLASS_REDUCTION] = "reduction",
                                                 [CLASS_LAYOUT] = "layout",
                                                 [CLASS_LINEAR] = "linear",
                                                 [CLASS_POOL] = "pool",
                                                 [CLASS_NORMALIZATION] = "normalization",
                                                 [CLASS_QUANTIZATION] = "quantization",
                                                 [CLASS_SHAPE] = "shape",
                                                 [CLASS_CONTROL] = "control",
                                                 [CLASS_SEQUENCE] = "sequence",
                                                 [CLASS_RANDOM] = "random",
                                                 [CLASS_SEARCH] = "search",
                                                 [CLASS_IMAGE] = "image",
                                                 [CLASS_SIGNAL] = "signal",
                                                 [CLASS_TEXT] = "text",
                                                 [CLASS_ENCODING] = "encoding",
                                                 [CLASS_TREE] = "tree",
                                                 [CLASS_TRAINING] = "training"};

const char *op_class_name(OpClass op_class) {
    return classes[op_class];
}

OpClass op_class_named(const char *name) {
    for (OpClass op_class = 0; op_class < COUNT_OF(classes); op_class++)
        if (strcmp(name, classes[op_class]) == 0) return op_class;
    return CLASS_OTHER;
}
