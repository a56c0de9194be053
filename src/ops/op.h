/* One definition per operator: its signature, traits, shape rule and kernel. `check`, `infer`, `eval`, folding,
 * patterns and `help` all read it.
 *
 * To run a node, its inputs are held against the signature, the shape rule runs on their concrete types, the outputs
 * are allocated as it says, and the kernel fills them. So the shape rule is where attributes are parsed and shapes are
 * validated, for inference and evaluation alike, and a kernel can trust them. Only faults in the data, such as an index
 * out of range, are left for the kernel to find. */
#pragma once

#include "base/random.h"
#include "ops/traits.h"

typedef struct OpCall OpCall;
typedef struct RangeCall RangeCall;

/* How a kernel is called. What the operator means is in its traits. */
typedef enum {
    /* The kernel sees each float input as double and fills each float output as double, which is then rounded. */
    OP_IN_DOUBLE = 1 << 0,
    /* The same for integers, as int64. It wraps on the way back. A uint64 keeps its bits: see `in[i].type->dtype`. */
    OP_IN_INT64 = 1 << 1,
    /* The kernel makes its outputs itself: views of an input, sequences, shapes that depend on the data. */
    OP_MAKES_OUTPUTS = 1 << 2,
    /* Its inputs may be weights that lie unaligned in a file. */
    OP_READS_UNALIGNED = 1 << 3,
    /* The kernel has code for float and for double, and sees narrower floats as float. */
    OP_IN_FLOAT_OR_DOUBLE = 1 << 4,
    /* It passes tensors on or looks at no element's value, so in a widened run it takes doubles as they come. That also
     * holds under OP_IN_DOUBLE and OP_IN_FLOAT_OR_DOUBLE, for the traits OP_MOVES_ELEMENTS and OP_SHAPE_ONLY, and for
     * CLASS_CONTROL. Any other kernel gets its inputs rounded back to their own types. */
    OP_ANY_FLOAT = 1 << 5,
} KernelFlag;

/* For regions in patterns and colours in pictures. */
typedef enum {
    CLASS_OTHER, /* only for what is unknown, or a user's own */
    CLASS_ELEMENTWISE,
    CLASS_REDUCTION,
    CLASS_LAYOUT,
    CLASS_LINEAR, /* convolutions and matrix products */
    CLASS_POOL,
    CLASS_NORMALIZATION,
    CLASS_QUANTIZATION,
    CLASS_SHAPE,
    CLASS_CONTROL,
    CLASS_SEQUENCE,
    CLASS_RANDOM,
    CLASS_SEARCH, /* which finds or ranks elements */
    CLASS_IMAGE,  /* resampling and decoding */
    CLASS_SIGNAL,
    CLASS_TEXT,
    CLASS_ENCODING, /* of categories, features and positions */
    CLASS_TREE,
    CLASS_TRAINING, /* losses and optimizers */
    CLASS_COUNT
} OpClass;

/* Such as "elementwise"; and the way back, which gives CLASS_OTHER for an unknown name. */
const char *op_class_name(OpClass op_class);
OpClass op_class_named(const char *name);

/* The signature covers every version of the operator, in clauses that end with `;`:
 *
 *     versions 6 11 12 13;  in input:T, min?:T@11, max?:T@11;  out output:T;
 *     attr min:float=-3.4028235e38@6-10, max:float=3.4028235e38@6-10;  T = floats, integers@12, bfloat16@13;
 *
 * `versions` lists the opsets that changed it, and `removed N` the one that ended it. An item with @N holds from opset
 * N on, and with @N-M from N to M. A port is `name:TYPE`, with `?` after the name if optional, `+` for one or more and
 * `*` for any number; `+~` and `*~` let those differ in type. TYPE is a variable or one type. An attribute is required
 * unless it has a default or `?`; defaults look like 1, 0.5, "text" or [1,2]. Types are element types, seq(...),
 * optional(...), map(key,...), or the groups floats (float16, float, double), signed, unsigned and integers (8 to 64
 * bits), float8s (the four e4m3 and e5m2 types), float6s, basic (floats, integers, bool, string and complex) and
 * narrow (all the others, as of opset 28).
 *
 * A string that names one of several choices lists them, the later ones last: `mode:string(edge wrap@19)="edge"`.
 *
 * The last clauses give the traits, and the roles of the inputs that are not plain data, as ops/traits.h lists them:
 *
 *     is elementwise, exact;  is moves_elements if reduction="none";  role indices:index(data,axis), axes:axes;
 *
 * One `is` clause may have a condition: `if` an attribute has that value (or the version lacks the attribute), or
 * `unless` a port is present. */
typedef struct {
    const char *name;
    const char *summary; /* one sentence, for `help` */
    const char *signature;
    OpClass op_class;
    unsigned kernel_flags;
    /* Sets the type of each output, and parses attributes into `params`. It fails only where the node is surely wrong;
     * what it cannot know it leaves unknown, and it never guesses. */
    bool (*shape)(OpCall *call);
    bool (*kernel)(OpCall *call);
    size_t params_size;
    const void *data; /* for a shape rule or kernel that serves several operators */
    /* Optional: the multiplications and additions that it takes, once the shape rule has run on concrete shapes.
     * Without it, one for each element of the largest input or output. */
    double (*arithmetic)(const OpCall *call);
    /* Optional: bounds the outputs' elements from the inputs'. See ops/range_rule.h. */
    void (*range)(RangeCall *rule);
    const struct ElementRule *element; /* optional: see ops/element.h */
    const struct TunedKernel *tuned;   /* optional: a fast kernel to try first, see ops/tuned/tuned.h */
    const struct SizeRule *on_sizes;   /* optional: what it does to symbolic sizes, see ops/size_rule.h */
} OpDef;

typedef struct {
    const char *domain;
    const OpDef *ops;
    size_t count;
    const char *file; /* from the top of the project */
} OpFamily;

/* Registers a file's array of definitions. The build finds it at the start of a line and lists it in op_families. */
#define OP_FAMILY(name, domain, ops) const OpFamily op_family_##name = {domain, ops, COUNT_OF(ops), __FILE__}
extern const OpFamily *const op_families[];

/* Integer and bool tensors of up to this many elements are followed symbolically. */
enum { MAX_FOLLOWED_ELEMENTS = 64 };

typedef struct {
    const Type *type;     /* NULL if the port is absent; concrete when evaluating; never changed by OP_IN_DOUBLE */
    Datum datum;          /* always there when evaluating; in inference only for small constants */
    const Size *elements; /* in inference: one for each element of a followed tensor, otherwise NULL */
} OpInput;

typedef struct {
    bool present;
    /* For the shape rule to set. It starts as a tensor of unknown rank, with the element type that the signature and
     * the inputs determine, if they do. An absent output may be set too, and is ignored. */
    Type type;
    /* In inference a shape rule may follow the elements: see op_follow. */
    bool followed;
    Size elements[MAX_FOLLOWED_ELEMENTS];
    Datum datum; /* for the kernel to fill, or with OP_MAKES_OUTPUTS to set */
} OpOutput;

/* How control flow reaches whoever runs it. Each takes one entry per input of the graph and fills one per output. */
typedef struct OpContext {
    /* In inference; NULL when evaluating. Of the outputs it sets `type`, `followed` and `elements`. */
    bool (*infer_graph)(OpCall *call, GraphId graph, const OpInput *inputs, OpOutput *outputs);
    /* When evaluating. It borrows the inputs and gives new references. `iteration` keys the random streams inside. */
    bool (*run_graph)(OpCall *call, GraphId graph, const Datum *inputs, Datum *outputs, uint64_t iteration);
    /* In inference, and may be NULL: see op_demand. */
    void (*demand)(OpCall *call, Size a, Size b, bool broadcast);
    /* In inference: give the sizes that onnx's own inference does, where those are wrong. */
    bool as_checker;
} OpContext;

struct OpCall {
    const OpDef *def;
    const struct OpSchema *schema; /* the signature at this opset: see ops/schema.h */
    int64_t opset;                 /* of the operator's domain, where the node is */
    const Model *model;            /* only for the subgraphs in its attributes */
    const Attr *attrs;             /* with references to a caller's attributes resolved */
    size_t attr_count;
    /* The counts are the node's. Both arrays also have an absent entry for each further port that any version of the
     * signature names, so in[2] needs no check of the count. */
    OpInput *in;
    OpOutput *out;
    size_t input_count, output_count;
    void *params; /* params_size zeroed bytes, kept from the shape rule to the kernel */
    bool evaluating;
    Random random; /* keyed by the seed and the node's occurrence */
    OpContext *context;
    Error *error;           /* the caller adds which node it was */
    const char *undefined;  /* see op_undefined */
    const char *tolerated;  /* see op_tolerate */
    const char *unloadable; /* see op_unloadable */
    struct OpScratch *scratch;
};

/* ---- Attributes: as written, or else the signature's default. Their kinds have been checked. ---- */

/* NULL if it has neither. */
const Attr *op_attr(const OpCall *call, const char *name);
/* `otherwise` is for attributes without a default, or that this opset lacks. */
int64_t op_int(const OpCall *call, const char *name, int64_t otherwise);
double op_float(const OpCall *call, const char *name, double otherwise);
const char *op_string(const OpCall *call, const char *name, const char *otherwise);
/* The position of a string attribute among the choices that the signature lists. An absent one gives 0. */
bool op_choice(OpCall *call, const char *name, int *choice);

/* ---- For shape rules ---- */

bool op_fail(OpCall *call, const char *format, ...) PRINTF_LIKE(2);
/* The same after `input 1 (W) `, so write "has rank 3, but ...". */
bool op_fail_input(OpCall *call, size_t port, const char *format, ...) PRINTF_LIKE(3);

/* Notes that ONNX forbids the node, yet onnxruntime runs it. It is evaluated as there, and `check` warns. `reason` must
 * be a string literal. */
static inline void op_tolerate(OpCall *call, const char *reason) {
    call->tolerated = reason;
}

/* The reverse: ONNX allows the node, yet onnxruntime refuses to load it. It is evaluated, and `check` warns. */
static inline void op_unloadable(OpCall *call, const char *reason) {
    call->unloadable = reason;
}

static inline bool op_has(const OpCall *call, size_t port) {
    return port < call->input_count && call->in[port].type;
}

/* RANK_UNKNOWN for an absent input too. */
int op_rank(const OpCall *call, size_t port);
/* A negative axis counts from the end. SIZE_UNKNOWN if the input is absent, has no rank or lacks that axis. */
Size op_dim(const OpCall *call, size_t port, int axis);
/* These pass for an input that is absent or not known well enough. */
bool op_expect_rank(OpCall *call, size_t port, int least, int most);
bool op_expect_dim(OpCall *call, size_t port, int axis, Size expected);
/* Says that the call runs only where two sizes are equal, which guides made-up inputs. False if they surely differ. */
bool op_demand(OpCall *call, Size a, Size b);
/* Checks that it lies in [-rank, rank), and gives it counted from the front. */
bool op_axis(OpCall *call, int64_t axis, int rank, int *result);
/* Widens `shape` by NumPy's rule to cover `other` too; its element type stays. Start from a scalar. */
bool op_broadcast(OpCall *call, Type *shape, const Type *other);

/* Integers that an operator takes as an input, or in older opsets as an attribute. */
typedef struct {
    bool present;
    int64_t count;     /* -1 if unknown; 0 if not present */
    bool all_const;    /* the count and every item are numbers, as they always are when evaluating */
    const Size *items; /* `count` of them, SIZE_UNKNOWN where not known; they last as long as the call */
} OpInts;

/* From the attribute if `attribute` is not NULL and the node has it, otherwise from the input; SIZE_MAX is no port. */
OpInts op_ints(OpCall *call, size_t port, const char *attribute);
/* The first element of an input, if that is known. */
bool op_scalar(const OpCall *call, size_t port, double *real);

/* Sets the shape of an output and keeps its element type. NULL `dims` leaves each size unknown. Fails past MAX_RANK. */
bool op_set_shape(OpCall *call, size_t port, int64_t rank, const Size *dims);
/* Where to write the elements of an output whose shape is set, each starting as SIZE_UNKNOWN. NULL when evaluating, and
 * if that is not a small integer or bool tensor of known shape. */
Size *op_follow(OpCall *call, size_t port);
/* Whole shape rules: output 0 has the shape of input 0; or that of all the inputs broadcast together. */
bool op_shape_like_input(OpCall *call);
bool op_shape_broadcast(OpCall *call);

/* ---- For kernels ---- */

/* NULL for a port that is absent. */
static inline const Tensor *op_in(const OpCall *call, size_t port) {
    return port < call->input_count ? call->in[port].datum.tensor : NULL;
}

static inline Tensor *op_out(const OpCall *call, size_t port) {
    return port < call->output_count ? call->out[port].datum.tensor : NULL;
}

/* Notes that the data met a case that ONNX leaves open, so that runtimes may differ on the result. `reason` must be a
 * string literal. The kernel goes on, or fails, as it sees fit. */
static inline void op_undefined(OpCall *call, const char *reason) {
    call->undefined = reason;
}

/* With OP_MAKES_OUTPUTS: allocates an output of the element type that the shape rule gave (or its wide form under
 * OP_IN_DOUBLE and OP_IN_INT64) and returns it, not yet filled. For an absent port it gives scratch space. */
Tensor *op_new_output(OpCall *call, size_t port, int rank, const int64_t *dims);
/* Zeroed memory that is freed when the call ends. NULL, with the error set, past the memory limit. */
void *op_scratch(OpCall *call, size_t count, size_t size);
/* Hands a tensor to the call, which releases it when it ends, and returns it. NULL passes through. */
Tensor *op_keep(OpCall *call, Tensor *tensor);
