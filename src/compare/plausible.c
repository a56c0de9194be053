/* Tells inputs that real data might be like from those that only stress the arithmetic. */
#include <math.h>

#include "compare/aim/numbers.h"
#include "compare/judgement.h"
#include "prove/steps.h"

/* The bounds on the largest magnitude in a plausible input. */
#define LEAST_PLAUSIBLE 1e-4
#define MOST_PLAUSIBLE 1e3
#define MOST_PLAUSIBLE_HALF 64
enum { MOST_HOPS = 4, MOST_WEIGHTS = 1 << 16 };

/* The largest of the few weights by which a node multiplies its first input; 0 if it has none. */
static double largest_weight(const Model *model, const Node *node) {
    const Attr *scales = node_attr(node, "scale");
    bool is_product = node_has_trait(model, node, OP_MATMUL) || node_input_in_role(model, node, PORT_WEIGHT);
    const Weight *weight = is_product && node_input(node, 1) ? value_weight(model, node->inputs[1]) : NULL;
    Tensor *tensor = weight && weight_count(weight) <= MOST_WEIGHTS ? weight_load(weight, NULL)
                     : scales && scales->kind == ATTR_FLOATS        ? constant_of_attr(scales, NULL)
                                                                    : NULL;
    double largest = tensor ? datum_contents(datum_of_tensor(tensor)).largest : 0;
    tensor_release(tensor);
    return largest;
}

/* By how much the graph scales a value down before it does more with it, as it does samples of audio by 32768. */
static double downscaling(const Model *model, ValueId value) {
    for (int hop = 0; hop < MOST_HOPS && value && value_use_count(model_value(model, value)) == 1; hop++) {
        Use use = value_next_use(model, value, 0);
        const Node *node = model_node(model, use.node);
        Numbers numbers =
            node && node_has_trait(model, node, OP_ARITHMETIC) ? named_numbers(model, node) : (Numbers){0};
        double number = numbers.count == 1 ? fabs(numbers.items[0]) : 0;
        if (number && node_has_trait(model, node, OP_MULTIPLIES)) return fmax(1, 1 / number);
        if (number && !use.port && port_sensitivity(model, node, 1)) return fmax(1, number);
        double weight = node && !use.port ? largest_weight(model, node) : 0;
        if (weight) return fmax(1, 1 / weight);
        if (!node || !node_has_trait(model, node, OP_MOVES_ELEMENTS | OP_CASTS | OP_ADDS)) break;
        value = node_output(node, 0);
    }
    return 1;
}

bool feed_is_plausible(const Model *model, const Feed *feed, bool stated) {
    Datum datum = feed->datum;
    DType dtype = datum.tensor ? datum.tensor->dtype : datum.list ? datum.list->dtype : DT_UNDEFINED;
    if (!dtype_is_float(dtype)) return true;
    Contents contents = datum_contents(datum);
    if (contents.nan || contents.infinite) return false;
    double most = dtype_traits(dtype)->highest < 1e30 ? MOST_PLAUSIBLE_HALF : MOST_PLAUSIBLE;
    double largest = contents.largest_unmasked;
    return stated || largest == 0 || (largest >= LEAST_PLAUSIBLE && largest <= most * downscaling(model, feed->value));
}
