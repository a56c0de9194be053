/* What the rest of govsh may know of an operator without knowing its name. Both traits and roles are written in the
 * signature (see ops/op.h), in lower case and without the prefix: `is view; role shape:shape;`. */
#pragma once

#include "ir/model.h"

typedef enum {
    /* It draws from call->random, and is never folded or merged. */
    OP_RANDOM = 1 << 0,
    /* It reads only the shapes of its inputs, not their elements. */
    OP_SHAPE_ONLY = 1 << 1,
    /* Each element of each output is a copy of an element at a PORT_DATA input, or with OP_FILLS the fill value. Which
     * one depends only on shapes, attributes and the other ports. Run on symbolic sizes or on term ids as int64, the
     * kernel moves those as well. It implies OP_EXACT. */
    OP_MOVES_ELEMENTS = 1 << 2,
    /* A mover that may also give zero, or the attribute `value`. */
    OP_FILLS = 1 << 3,
    /* The output is input 0 with its elements in the same order. It implies OP_MOVES_ELEMENTS. */
    OP_VIEW = 1 << 4,
    /* Output 0 is input 0. */
    OP_IDENTITY = 1 << 5,
    /* It lays its inputs end to end along the attribute `axis`. */
    OP_JOINS = 1 << 6,
    /* Each element of the one output is the same function of the inputs' elements at its place, once they are
     * broadcast by NumPy's rule. A PORT_BOUND holds one element, and a PORT_LIKE is not read: neither adds an axis. */
    OP_ELEMENTWISE = 1 << 7,
    /* Its inputs may come in any order. With more than two, that holds up to rounding. */
    OP_COMMUTATIVE = 1 << 8,
    /* Its purpose is to round input 0 to the output's type, so it rounds in a widened run too. */
    OP_CASTS = 1 << 9,
    /* It never rounds: it selects, or computes what its type holds exactly. */
    OP_EXACT = 1 << 10,
    /* It is plain arithmetic, which every runtime gets exactly right where inputs and result are short numbers. */
    OP_ARITHMETIC = 1 << 11,
    /* It adds or subtracts its inputs; or multiplies them. */
    OP_ADDS = 1 << 12,
    OP_MULTIPLIES = 1 << 13,
    /* It is not continuous, so it turns a rounding in a float input into a step. */
    OP_STEPS = 1 << 14,
    /* It tells which of two numbers is larger, so it sees a tie that an underflow made. It implies OP_STEPS. */
    OP_COMPARES = 1 << 15,
    /* It orders its elements, and ONNX leaves open where a NaN belongs. */
    OP_ORDERS = 1 << 16,
    /* Its exact result is never zero, yet rounds to zero on inputs of ordinary size. */
    OP_UNDERFLOWS = 1 << 17,
    /* At some finite input its exact result is infinite. */
    OP_HAS_POLE = 1 << 18,
    /* It is the matrix product of inputs 0 and 1, by NumPy's rules for vectors and batches. */
    OP_MATMUL = 1 << 19,
    /* It slides filters over the spatial axes of input 0. */
    OP_CONVOLVES = 1 << 20,
    /* It weighs elements by a softmax, so a very low number that was added to one masks it. */
    OP_SOFTMAX = 1 << 21,
    /* It tells numbers apart that are equal, such as 0 and -0. */
    OP_READS_BITS = 1 << 22,
    /* It turns the codes at input 0 into the floats that they stand for, so folding it would undo a quantization. */
    OP_DEQUANTIZES = 1 << 23,
    /* Its last outputs may be left out, whatever its inputs, and that changes no other. */
    OP_SPARE_OUTPUTS = 1 << 24,
    /* It gives NaN outside its domain, as for a negative number, and for no other reason. */
    OP_HAS_DOMAIN = 1 << 25,
    /* It divides by a norm with no epsilon, so it blows up the rounding errors in a row of zeros. */
    OP_DIVIDES_BY_NORM = 1 << 26,
    /* Its result is 1 on all inputs past an ordinary size, and at the other end 0 or -1, so it makes ties in every
       runtime. */
    OP_SATURATES = 1 << 27,
    /* It repeats itself, so a rounding of a large input is a large error in its result. */
    OP_PERIODIC = 1 << 28,
    /* ONNX leaves open in which order its results come. */
    OP_UNORDERED = 1 << 29,
} OpTrait;

enum { OP_TRAIT_COUNT = 30 };

/* What an input is for. */
typedef enum {
    PORT_DATA,        /* any port without a role */
    PORT_INDEX,       /* positions along one axis of another input: `index(data, axis)`, `index(X, -1)` */
    PORT_COORDINATES, /* the same along as many axes, from that one on, as its own last axis is long */
    PORT_POSITION,    /* a start, an end or an offset */
    PORT_SHAPE,       /* the sizes of the result */
    PORT_COUNT,       /* lengths, repeats, steps or a number of iterations */
    PORT_AXES,
    PORT_CONDITION, /* booleans that select */
    PORT_MASK,      /* which keys an attention may see, or what is added to their scores */
    PORT_WEIGHT,
    PORT_BIAS,
    PORT_SCALE, /* of a quantized tensor */
    PORT_ZERO_POINT,
    PORT_EXPONENT,
    PORT_BOUND,    /* one element that limits the data */
    PORT_GEOMETRY, /* floats that decide which elements are read, such as a resize's scales */
    PORT_LIKE,     /* only its type is read */
    PORT_KEY,      /* looked up in a list among the attributes */
    PORT_STATE,    /* what a recurrence starts from; zeros if it is absent */
    PORT_ROLE_COUNT
} PortRole;

typedef struct {
    PortRole role;
    /* For PORT_INDEX and PORT_COORDINATES: the input that it picks from, and the axis of that. */
    size_t table;
    Name axis_attribute; /* NULL where `axis` is fixed */
    int64_t axis;
} PortUse;

/* Such as "moves_elements", for the trait 1 << bit; and the way back, which gives 0 for an unknown name. */
const char *op_trait_name(int bit);
OpTrait op_trait_named(const char *name);
/* With those that they imply. */
unsigned op_traits_implied(unsigned traits);
/* The way back gives PORT_ROLE_COUNT for an unknown name. */
const char *port_role_name(PortRole role);
PortRole port_role_named(const char *name);

/* The OpTraits of a node at its model's opset, with those that its attributes and ports give it: a ScatterND without a
 * reduction moves elements. 0 for a call or an unknown operator. */
unsigned node_traits(const Model *model, const Node *node);

/* Whether it has any of these. */
static inline bool node_has_trait(const Model *model, const Node *node, unsigned traits) {
    return (node_traits(model, node) & traits) != 0;
}

/* With `axis` as the node's attribute gives it. PORT_DATA for a call or an unknown operator. */
PortUse node_port_use(const Model *model, const Node *node, size_t port);
PortRole node_port_role(const Model *model, const Node *node, size_t port);
/* The first input that is present and has that role, or 0. */
ValueId node_input_in_role(const Model *model, const Node *node, PortRole role);
