/* A pattern as the matcher reads it. lua/govsh/pattern parses, checks and lowers the text into this form. */
#pragma once

#include "ops/op.h"

/* Where a variable's binding is kept while matching. 0 is `_`, which binds nothing. */
typedef uint32_t Slot;

#define SPAN(Type)                                                                                                     \
    struct {                                                                                                           \
        Type *items;                                                                                                   \
        uint32_t count;                                                                                                \
    }

typedef struct Term Term;
typedef SPAN(const Term *) Terms;

typedef struct {
    double real, tolerance;
    int64_t integer;
    bool is_integer, approximate;
    Name string; /* only in an attribute */
} Literal;

typedef SPAN(Literal) Literals;

typedef struct {
    Name domain, op;
} OpName;

typedef SPAN(OpName) OpNames;

typedef struct {
    Name name, text;
    bool is_variable;
    Slot slot;
    Literals literals;
} AttrTerm;

typedef struct {
    Slot slot;
    Size size; /* SIZE_UNKNOWN for a variable */
    bool many;
} DimTerm;

/* Inside a repeated term a list variable stands for one element at a time. */
typedef struct {
    Slot element, list;
} Collector;

typedef enum { TERM_VARIABLE, TERM_NUMBER, TERM_LIST, TERM_OP, TERM_REGION } TermKind;

/* What a rule does to the node that a term matches, and so whether it must name all that the node has. */
typedef enum { FATE_REMOVED, FATE_UNKNOWN, FATE_KEPT } Fate;

struct Term {
    TermKind kind;
    Name text;
    uint32_t at;
    bool optional, many;
    SPAN(Collector) collectors;
    Slot slot;
    Literals literals;

    bool constant, has_dims;
    SPAN(DType) dtypes; /* any one of them */
    SPAN(DimTerm) dims;

    OpNames ops;
    Terms inputs;
    Terms factors; /* of a sum or product of more than two: all of them, the most telling first */
    SPAN(AttrTerm) attrs;
    bool has_rest;
    Slot rest;
    Fate fate;
    bool beside; /* it only has to be there: no result follows from it */
    uint32_t named_outputs;

    Name class_name;
    OpClass op_class; /* CLASS_OTHER for a class that the caller decides */
    uint32_t region;  /* which of the pattern's regions it is */
};

typedef struct {
    Terms names;
    const Term *term;
    bool by_position; /* the names stand for all the results of a node or a region, not for the term's one value */
    Slot entered;     /* bound once matching has come here */
} Definition;

typedef enum {
    VARIABLE_VALUE,
    VARIABLE_VALUES,
    VARIABLE_ATTRIBUTE,
    VARIABLE_ATTRIBUTES,
    VARIABLE_SIZE,
    VARIABLE_SIZES,
    VARIABLE_OPERATOR, /* with its other attributes, so it is the `rest` of its terms */
} VariableKind;

typedef struct {
    Name name; /* NULL for one that the user did not write */
    VariableKind kind;
    const Definition *definition;
} Variable;

/* Each root after the first is looked for among the users of `link`, at most `height` nodes downstream. So are
 * the siblings of a first root whose term is repeated. */
typedef struct {
    const Definition *definition;
    Slot link;
    uint32_t height;
} Root;

/* An operator that every match has, at most `height` nodes upstream of the first root. */
typedef struct {
    OpNames ops;
    uint32_t height;
} Landmark;

/* On a right side: a variable, the result of an earlier node (from 1), or a number. */
typedef struct {
    Slot slot;
    uint32_t node;
    bool many, is_number;
    double number;
} Operand;

/* With a slot, `attr` gives only the name. */
typedef struct {
    Attr attr;
    Slot slot;
} TemplateAttr;

typedef struct {
    OpName name;
    SPAN(Operand) inputs;
    SPAN(TemplateAttr) attrs;
    Slot rest;
} TemplateNode;

/* A right side that is plain enough for rewrite/template.h; otherwise it has no results. */
typedef struct {
    SPAN(TemplateNode) nodes;
    SPAN(Operand) results;
    int64_t opset;
} Template;

enum { HEIGHT_UNBOUNDED = 1 << 30, MAX_FACTORS = 16 };

typedef struct {
    SPAN(Variable) variables; /* by slot */
    SPAN(Root) roots;
    SPAN(Slot) results;
    OpNames root_ops; /* none if the first root can be any operator */
    SPAN(Landmark) landmarks;
    uint32_t region_count;
    bool is_rule; /* so it may drop nothing silently, and its replacement may make no cycle */
    bool exclusive;
    Template right_side;
    Arena arena;
} Pattern;

static inline bool pattern_has_several_roots(const Pattern *pattern) {
    return pattern->roots.count > 1 || pattern->roots.items[0].definition->term->many;
}
