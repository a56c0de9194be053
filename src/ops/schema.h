/* The registry of operators, and their signatures as they stand at one opset. A signature is parsed when it is first
 * asked for, and then lives until exit. */
#pragma once

#include "ops/op.h"

/* What may be wrapped around an element type. */
typedef enum {
    FORM_TENSOR,
    FORM_SEQUENCE,
    FORM_OPTIONAL,
    FORM_OPTIONAL_SEQUENCE,
    FORM_INT_MAP,
    FORM_STRING_MAP,
    FORM_INT_MAP_SEQUENCE,
    FORM_STRING_MAP_SEQUENCE,
    FORM_COUNT
} TypeForm;

/* A port of one fixed type has a variable of its own, which is named as that type. */
typedef struct {
    Name name;
    uint32_t dtypes[FORM_COUNT]; /* bit d is set if DType d is allowed */
} TypeVariable;

typedef enum { PORT_REQUIRED, PORT_OPTIONAL, PORT_ONE_OR_MORE, PORT_ANY_NUMBER } PortArity;

typedef struct {
    Name name;
    PortArity arity;
    bool mixed;      /* the values of a repeated port may differ in type */
    size_t variable; /* index into `variables` */
    PortUse use;     /* of an input */
} SchemaPort;

/* Traits that a node has only if an attribute has this value, or, where `attr` has no name, if a port is absent. */
typedef struct {
    unsigned traits;
    Attr attr;
    size_t absent_port;
} TraitCondition;

typedef struct {
    Attr attr; /* `items` is NULL without a default */
    bool required;
    Name choices; /* the words that a string may be, separated by spaces; NULL if it may be any */
} SchemaAttr;

enum { MAX_TYPE_VARIABLES = 32 };
/* Signatures start at the version that is in force at this opset of the default domain. */
enum { OLDEST_OPSET = 7 };

typedef struct OpSchema {
    const OpDef *def;
    Name domain, name;
    int64_t since, until; /* the opsets that it holds for; `until` is INT64_MAX for the newest */
    VEC(SchemaPort) inputs, outputs;
    VEC(SchemaAttr) attrs;
    VEC(TypeVariable) variables;
    unsigned traits; /* those of every node; node_traits adds the condition's */
    TraitCondition condition;
    size_t most_inputs, most_outputs; /* the ports that any version names */
} OpSchema;

/* NULL if the operator is unknown, does not exist at that opset, or the opset is past the ceiling (ir/ceiling.h). */
const OpSchema *op_schema(Name domain, Name op, int64_t opset);
/* The opset in force where the node is. onnxruntime's optimizer writes LayerNormalization at opsets that lack it, so in
 * a model that imports com.microsoft such a node has the first that does not. */
int64_t node_opset(const Model *model, const Node *node);
/* At that opset; NULL for an unfamiliar node too. It does not look at local functions: ask node_callee first. */
const OpSchema *node_schema(const Model *model, const Node *node);
/* Whether the operator is known, but the node may come from a release that changed it: it is past the ceiling, or has
 * an attribute, a choice or an element type that no known version has. Such a node is unknown. `why` may be NULL. */
bool node_is_unfamiliar(const Model *model, const Node *node, Error *why);
/* Whether the opsets give two nodes of one operator the same meaning. An unknown node has that only at one opset. */
bool nodes_share_version(const Model *model, const Node *node, const Model *other_model, const Node *other);
/* Says why node_schema gives NULL, and returns false. */
bool node_explain_missing(const Model *model, const Node *node, Error *error);
/* Says why op_schema gives NULL, and returns false: ERROR_UNSUPPORTED, or ERROR_INVALID where the node is surely wrong
 * (its domain is not imported, or its operator comes in a later opset or was removed). */
bool op_explain_missing(Name domain, Name op, int64_t opset, Error *error);

/* The attribute's kind and default (`items` is NULL without one), or NULL if the operator has no such attribute. */
const Attr *schema_attr(const OpSchema *schema, const char *name);
/* NULL unless it has such an attribute, with choices. */
Name schema_choices(const OpSchema *schema, const char *name);
/* Where a word is among them, or -1. `compare` is strncmp or strncasecmp. */
int choice_position(Name choices, const char *word, int (*compare)(const char *, const char *, size_t));
/* What a node's port at this position is, where the last may repeat. NULL past the last. */
const SchemaPort *schema_input(const OpSchema *schema, size_t port);
const SchemaPort *schema_output(const OpSchema *schema, size_t port);

/* False only if the type surely is none of those allowed. */
bool variable_allows(const TypeVariable *variable, const Type *type);
/* One allowed type in ONNX's text syntax, such as "seq(float)". */
Phrase form_text(TypeForm form, DType dtype);

/* ---- All versions of an operator ---- */

typedef struct {
    const OpDef *def;
    Name domain, name;
    const char *file;       /* of a built-in one's definition */
    int64_t ceiling;        /* the last opset at which it is known */
    VEC(OpSchema) versions; /* oldest first */
} Operator;

const Operator *operator_find(Name domain, Name op);
/* For listing them all. */
size_t operator_count(void);
const Operator *operator_at(size_t index);
/* False if it surely lacks the trait. This spares parsing its signature. */
bool operator_may_have(size_t index, unsigned trait);
/* Adds an operator at run time, or replaces one that was added so; a built-in one is refused. It then means the same in
 * every model. `def` and all that it points to must live until exit, since calls in progress may still hold it. */
bool operator_define(Name domain, const OpDef *def, Error *error);
/* Grows with each operator_define, so that a cache of shapes or results can tell that it is out of date. */
uint64_t operator_generation(void);
