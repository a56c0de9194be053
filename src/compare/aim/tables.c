/* Aims at the rows of tables and the keys of dictionaries. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "compare/aim/aim.h"
#include "infer/infer.h"
#include "ir/fingerprint.h"
#include "ops/ml/lists.h"

enum {
    MAX_REQUIRED_KEYS = 32,
    MAX_CHEAP_NODES = 8,
    KEY_ROUNDS = 32,
    KEYS_PER_ROUND = 1 << 12,
    UNUSUAL_FACTOR = 8,
    ROUNDINGS = 4,
    MEDIAN_SAMPLES = 1 << 12
};

/* Takes over `keys`. */
static void add_keys(Aims *aims, Need need, Side side, Goal goal, Tensor *keys, const char *text) {
    if (!keys || !keys->count) {
        tensor_release(keys);
        return;
    }
    Aim *aim = aims_add(aims, AIM_KEYS, need, side, goal.node, "%s", text);
    aim->keys = keys;
    aim->rounds = MAX(aim->rounds, MIN(keys->count, KEY_ROUNDS + keys->count / KEYS_PER_ROUND));
    vec_push(&aim->goals, goal);
}

/* ---- Tables ---- */

typedef struct {
    Aims *aims;
    Side side;
    const Node *node;
    size_t port;  /* of the index or the position */
    bool indexes; /* else it is where a slice ends, or with one position starts */
    int axis;
    int64_t rows;
} Lookup;

static int sliced_axis(const Model *model, const Node *node, const Type *table) {
    const Type *result = infer_type(model, node_output(node, 0));
    for (int axis = 0; result->rank == table->rank && axis < table->rank; axis++)
        if (result->dims[axis] != table->dims[axis]) return axis;
    return 0;
}

static bool find_lookup(Lookup *lookup, size_t table_port) {
    const Model *model = lookup->aims->question->models[lookup->side];
    const Node *node = lookup->node;
    const Type *table = infer_type(model, node->inputs[table_port]);
    for (size_t port = 0; port < node->input_count && !lookup->indexes; port++) {
        PortUse use = node_port_use(model, node, port);
        if (!node->inputs[port] || value_is_stored(model, node->inputs[port])) continue;
        lookup->indexes = use.role == PORT_INDEX && use.table == table_port;
        if (lookup->indexes) lookup->axis = (int)(use.axis < 0 ? use.axis + table->rank : MIN(use.axis, MAX_RANK));
        if (lookup->indexes || use.role == PORT_POSITION) lookup->port = port;
    }
    if (!lookup->indexes && node_output(node, 0)) lookup->axis = sliced_axis(model, node, table);
    if (lookup->axis < 0 || lookup->axis >= table->rank || !size_is_const(table->dims[lookup->axis])) return false;
    lookup->rows = table->dims[lookup->axis];
    return lookup->rows > 0;
}

/* What the port must hold for the row to be read. */
static int64_t key_of_row(const Lookup *lookup, int64_t row) {
    const Model *model = lookup->aims->question->models[lookup->side];
    bool ends =
        !lookup->indexes && lookup->port && node_port_role(model, lookup->node, lookup->port - 1) == PORT_POSITION;
    return row + ends;
}

static void aim_at_row(const Lookup *lookup, Need need, int64_t row) {
    double key = (double)key_of_row(lookup, row);
    if (!value_may_lie_in(lookup->aims->question, lookup->side, lookup->node->inputs[lookup->port], key, key)) return;
    Aim *aim = aims_add(lookup->aims, AIM_GOALS, need, lookup->side, lookup->node, "row %" PRId64 " in the table", row);
    vec_push(&aim->goals, (Goal){GOAL_ELEMENT, lookup->node, lookup->port, key, key});
}

/* A small region that is fed the indices themselves is cheap enough to go through them all. */
static bool is_cheap_to_exhaust(const Lookup *lookup) {
    const Question *question = lookup->aims->question;
    if (question->contents[lookup->side].count > MAX_CHEAP_NODES) return false;
    EACH_IN (leaf, question->leaves)
        if (leaf->of[lookup->side] == lookup->node->inputs[lookup->port]) return question->local && !leaf->elements;
    return false;
}

static void aim_at_all_rows(const Lookup *lookup) {
    Tensor *keys = lookup->indexes ? tensor_new(DT_INT64, 1, &lookup->rows, NULL) : NULL;
    for (size_t i = 0; keys && i < keys->count; i++) tensor_set_int(keys, i, (int64_t)i);
    add_keys(lookup->aims, is_cheap_to_exhaust(lookup) ? NEED_REQUIRED : NEED_COVERAGE, lookup->side,
             (Goal){GOAL_ELEMENT, lookup->node, lookup->port}, keys, "every row in the table");
}

/* For each row, its largest difference over its largest magnitude. The caller frees it. */
static double *row_differences(const Lookup *lookup, const Tensor *own, const Tensor *other) {
    size_t rows = (size_t)lookup->rows, inner = (size_t)dims_product(own->dims, lookup->axis + 1, own->rank);
    double *differences = NEW_ARRAY(double, 2 * rows), *magnitudes = differences + rows;
    for (Block a = {own}, b = {other}; !interrupted() && block_next(&a) && block_next(&b);) {
        for (size_t i = 0; i < a.count; i++) {
            size_t at = a.start + i, row = at / inner % rows;
            double x = a.reals[i], y = b.reals[i], difference = fabs(x - y);
            if (own->dtype == DT_STRING) difference = element_key(own, at) != element_key(other, at);
            if (!isfinite(difference)) difference = x == y || (isnan(x) && isnan(y)) ? 0 : 1e300;
            differences[row] = MAX(differences[row], difference);
            if (isfinite(x) && dtype_is_float(own->dtype)) magnitudes[row] = MAX(magnitudes[row], fabs(x));
        }
    }
    for (size_t row = 0; row < rows; row++) differences[row] /= magnitudes[row] > 0 ? magnitudes[row] : 1;
    return differences;
}

static int descending(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a < b) - (a > b);
}

/* Of a long table, that of a sample. */
static double median_difference(const double *differences, size_t rows) {
    double sample[MEDIAN_SAMPLES];
    size_t count = MIN(rows, MEDIAN_SAMPLES);
    for (size_t i = 0; i < count; i++) sample[i] = differences[count == rows ? i : hash_mix(i + 1) % rows];
    qsort(sample, count, sizeof *sample, descending);
    return sample[count / 2];
}

/* The rows with the largest differences so far, largest first. */
typedef struct {
    size_t rows[MAX_REQUIRED_KEYS + 1], count;
} Ranking;

static void rank_row(Ranking *ranking, const double *differences, size_t row) {
    size_t at = ranking->count;
    for (; at > 0 && differences[ranking->rows[at - 1]] < differences[row]; at--)
        ranking->rows[at] = ranking->rows[at - 1];
    ranking->rows[at] = row;
    ranking->count = MIN(ranking->count + 1, MAX_REQUIRED_KEYS);
}

/* Where a whole table is rescaled or rounded, any row tests that. The rows that stand out each need a trial. */
static void aim_at_unusual_rows(const Lookup *lookup, const Tensor *own, const Tensor *other) {
    size_t rows = (size_t)lookup->rows, differing = 0;
    double *differences = row_differences(lookup, own, other), usual = median_difference(differences, rows);
    double rounding = ROUNDINGS * MAX(rounding_unit(own->dtype), rounding_unit(other->dtype));
    double large = MAX(rounding, UNUSUAL_FACTOR * usual), small = usual > rounding ? usual / UNUSUAL_FACTOR : 0;
    Ranking unusual = {0};
    for (size_t row = 0; row < rows && !interrupted(); row++) {
        differing += differences[row] > 0;
        if (differences[row] > large || differences[row] < small) rank_row(&unusual, differences, row);
    }
    for (size_t i = 0; i < unusual.count; i++)
        aim_at_row(lookup, differences[unusual.rows[i]] > large ? NEED_REQUIRED : NEED_WANTED,
                   (int64_t)unusual.rows[i]);
    if (differing > unusual.count) aim_at_all_rows(lookup);
    free(differences);
}

/* False if the two tables cannot be laid side by side. */
static bool compare_tables(const Lookup *lookup, const NodeChange *change, size_t table_port) {
    const Model *const *models = lookup->aims->question->models;
    Tensor *own = stored_tensor(models[lookup->side], change->node->inputs[table_port]);
    Tensor *other = stored_tensor(models[!lookup->side], node_input(change->partner, table_port));
    bool alike =
        own && other && tensor_same_shape(own, other) && (own->dtype == DT_STRING) == (other->dtype == DT_STRING);
    if (alike && own->count && lookup->side == SIDE_BEFORE) aim_at_unusual_rows(lookup, own, other);
    if (!alike && other && lookup->axis < other->rank && other->dims[lookup->axis] < lookup->rows)
        aim_at_row(lookup, NEED_WANTED, other->dims[lookup->axis]);
    tensor_release(own);
    tensor_release(other);
    return alike;
}

void aim_at_table(Aims *aims, Side side, const NodeChange *change) {
    size_t table_port = node_table_port(aims->question->models[side], change->node);
    Lookup lookup = {aims, side, change->node};
    if (table_port == SIZE_MAX || !find_lookup(&lookup, table_port)) return;
    bool compared = change->change == CHANGE_ALTERED && compare_tables(&lookup, change, table_port);
    bool changed = change->change >= CHANGE_ALTERED && !compared;
    if (changed) aim_at_all_rows(&lookup);
    aim_at_row(&lookup, changed ? NEED_WANTED : NEED_COVERAGE, lookup.rows - 1);
    /* The other side may compute what this one looks up, and so go on where the table ends. */
    if (change->change == CHANGE_ALONE) aim_at_row(&lookup, NEED_WANTED, lookup.rows);
}

/* A node that is given no positions counts them along its first input. */
static void aim_at_first_differing_row(const Lookup *lookup, const Tensor *own, const Tensor *other) {
    double *differences = row_differences(lookup, own, other);
    int64_t row = 0;
    while (row < lookup->rows && differences[row] <= ROUNDINGS * rounding_unit(own->dtype)) row++;
    if (row < lookup->rows) aim_at_sequence(lookup->aims, NEED_REQUIRED, lookup->side, lookup->node, (double)row);
    free(differences);
}

void aim_at_further_tables(Aims *aims, Side side, const NodeChange *change) {
    const Model *const *models = aims->question->models;
    const Node *node = change->node;
    if (side != SIDE_BEFORE || change->change != CHANGE_ALTERED) return;
    for (size_t table = 0; table < node->input_count; table++) {
        size_t port = node_row_port(models[side], node, table);
        if (port == SIZE_MAX || table == node_table_port(models[side], node)) continue;
        Tensor *own = stored_tensor(models[side], node->inputs[table]);
        Tensor *other = stored_tensor(models[!side], node_input(change->partner, table));
        if (own && other && own->count && own->dtype == other->dtype && tensor_same_shape(own, other)) {
            Lookup lookup = {aims, side, node, port, true, .rows = own->dims[0]};
            (node_input(node, port) ? aim_at_unusual_rows : aim_at_first_differing_row)(&lookup, own, other);
        }
        tensor_release(own);
        tensor_release(other);
    }
}

/* ---- Dictionaries ---- */

typedef struct {
    VEC(Tensor *) lists; /* the attributes that are as long as the keys */
    const Tensor *keys;
} Dictionary;

static Tensor *attr_list(const Attr *attr) {
    if (!attr || !attr->count) return NULL;
    bool is_list =
        attr->kind == ATTR_INTS || attr->kind == ATTR_FLOATS || attr->kind == ATTR_STRINGS || attr->kind == ATTR_TENSOR;
    if (!is_list) return NULL;
    if (attr->kind == ATTR_TENSOR) return weight_load(attr->weights[0], NULL);
    DType dtype = attr->kind == ATTR_INTS ? DT_INT64 : attr->kind == ATTR_FLOATS ? DT_FLOAT : DT_STRING;
    Tensor *list = tensor_new(dtype, 1, &(int64_t){attr->count}, NULL);
    if (list) memcpy(list->data, attr->items, tensor_bytes(list));
    return list;
}

/* The keys are the first of the longest lists that the input could be looked up in. */
static Dictionary read_dictionary(const Model *model, const Node *node, DType dtype) {
    const OpSchema *schema = node_schema(model, node);
    Dictionary dictionary = {0};
    for (size_t i = 0; schema && i < schema->attrs.count; i++) {
        Tensor *list = attr_list(node_attr(node, schema->attrs.items[i].attr.name));
        if (!list) continue;
        vec_push(&dictionary.lists, list);
        bool fits = (list->dtype == DT_STRING) == (dtype == DT_STRING);
        if (fits && (!dictionary.keys || list->count > dictionary.keys->count)) dictionary.keys = list;
    }
    return dictionary;
}

static void dictionary_free(Dictionary *dictionary) {
    for (size_t i = 0; i < dictionary->lists.count; i++) tensor_release(dictionary->lists.items[i]);
    vec_free(&dictionary->lists);
}

/* A key with its values, or with its position if that is all that it stands for. */
static uint64_t entry_hash(const Dictionary *dictionary, size_t index) {
    uint64_t hash = 0;
    size_t lists = 0;
    for (size_t i = 0; i < dictionary->lists.count; i++) {
        if (dictionary->lists.items[i]->count != dictionary->keys->count) continue;
        hash = hash_combine(hash, element_key(dictionary->lists.items[i], index));
        lists++;
    }
    return hash_combine(hash, lists > 1 ? 0 : index) | 1;
}

/* In the input's own type, so that they can be told among its elements. */
static Tensor *keys_at(const Dictionary *dictionary, const Ids *places, DType dtype) {
    Tensor *keys = tensor_new(dtype ? dtype : dictionary->keys->dtype, 1, &(int64_t){(int64_t)places->count}, NULL);
    for (size_t i = 0; keys && i < places->count; i++) element_copy(keys, i, dictionary->keys, places->items[i]);
    return keys;
}

void aim_at_dictionary(Aims *aims, Side side, const NodeChange *change) {
    const Model *const *models = aims->question->models;
    const Node *node = change->node;
    if (!change->change || !node_input(node, 0) || node_port_role(models[side], node, 0) != PORT_KEY) return;
    DType dtype = infer_type(models[side], node->inputs[0])->dtype;
    Dictionary own = read_dictionary(models[side], node, dtype);
    Dictionary other = change->partner ? read_dictionary(models[!side], change->partner, dtype) : (Dictionary){0};
    Map entries = {0};
    Ids places = {0};
    for (size_t i = 0; other.keys && i < other.keys->count; i++) map_add(&entries, entry_hash(&other, i));
    for (size_t i = 0; own.keys && i < own.keys->count; i++) {
        double key = tensor_real(own.keys, i);
        bool possible = dtype == DT_STRING || value_may_lie_in(aims->question, side, node->inputs[0], key, key);
        if (possible && !map_has(&entries, entry_hash(&own, i))) vec_push(&places, (uint32_t)i);
    }
    Need need = other.keys && places.count <= MAX_REQUIRED_KEYS ? NEED_REQUIRED : NEED_WANTED;
    if (places.count)
        add_keys(aims, need, side, (Goal){GOAL_ELEMENT, node}, keys_at(&own, &places, dtype),
                 "the keys that differ in the dictionary");
    vec_free(&places);
    map_free(&entries);
    dictionary_free(&own);
    dictionary_free(&other);
}
