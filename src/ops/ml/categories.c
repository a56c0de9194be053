/* Looking categories up in vocabularies, and going between maps and tensors. */
#include <inttypes.h>

#include "ops/call.h"
#include "ops/ml/lists.h"
#include "ops/pieces.h"
#include "ops/range_rule.h"

static bool check_keys(OpCall *call, DType given, const Tensor *keys) {
    return keys && (!given || given == keys->dtype ||
                    op_fail_input(call, 0, "has keys of type %s, but the attributes list %s", dtype_name(given),
                                  dtype_name(keys->dtype)));
}

/* ---- LabelEncoder and CategoryMapper ---- */

typedef struct {
    const Tensor *keys, *values, *fallback;
    bool takes_first; /* of equal keys */
} Mapping;

static const Tensor *fallback_for(OpCall *call, DType dtype) {
    const Tensor *given = list_sized(call, "default_tensor", 1, true);
    if (!given || !given->count)
        return given ? list_needed(call, dtype == DT_STRING      ? "default_string"
                                         : dtype_is_float(dtype) ? "default_float"
                                                                 : "default_int64")
                     : NULL;
    if (given->dtype == dtype) return given;
    op_fail(call, "attribute default_tensor is %s, but the values are %s", dtype_name(given->dtype), dtype_name(dtype));
    return NULL;
}

static bool finish_mapping(OpCall *call, const Tensor *keys, const Tensor *values) {
    if (!values || !check_keys(call, op_dtype(call, 0), keys)) return false;
    if (keys->count != values->count)
        return op_fail(call, "lists %zu keys, but %zu values", keys->count, values->count);
    Mapping *mapping = call->params;
    *mapping = (Mapping){keys, values, fallback_for(call, values->dtype), mapping->takes_first};
    call->out[0].type.dtype = values->dtype;
    return mapping->fallback && op_copy_shape(call, 0, 0);
}

/* Strings become integers, and integers strings. */
static bool map_either_way(OpCall *call, const Tensor *strings, const Tensor *integers) {
    if (!op_dtype(call, 0)) return strings && integers && op_copy_shape(call, 0, 0);
    return op_dtype(call, 0) == DT_STRING ? finish_mapping(call, strings, integers)
                                          : finish_mapping(call, integers, strings);
}

static bool shape_category_mapper(OpCall *call) {
    return map_either_way(call, list_of(call, "cats_strings", DT_STRING), list_of(call, "cats_int64s", DT_INT64));
}

static bool shape_label_encoder(OpCall *call) {
    /* Version 2 does not say which of equal keys counts, so it is as in onnxruntime. */
    ((Mapping *)call->params)->takes_first = call->opset == 2 || call->opset == 3;
    if (call->opset >= 2)
        return finish_mapping(call, list_needed(call, "keys_tensor keys_strings keys_int64s keys_floats"),
                              list_needed(call, "values_tensor values_strings values_int64s values_floats"));
    const Tensor *classes = list_of(call, "classes_strings", DT_STRING);
    Tensor *positions = classes ? op_temporary(call, DT_INT64, 1, classes->dims) : NULL;
    for (size_t i = 0; positions && i < positions->count; i++) tensor_set_int(positions, i, (int64_t)i);
    return map_either_way(call, classes, positions);
}

static bool run_mapping(OpCall *call) {
    const Mapping *mapping = call->params;
    Index index = index_of_list(call, mapping->keys);
    if (mapping->takes_first) index_prefer_first(index);
    for (size_t i = 0; index.entries && i < op_in(call, 0)->count; i++) {
        int64_t found = index_find(index, element_key(op_in(call, 0), i));
        element_copy(op_out(call, 0), i, found < 0 ? mapping->fallback : mapping->values, (size_t)MAX(found, 0));
    }
    return index.entries;
}

/* ---- OneHotEncoder ---- */

static bool shape_one_hot(OpCall *call) {
    const Tensor *categories = *(const Tensor **)call->params = list_needed(call, "cats_strings cats_int64s");
    Type y = *call->in[0].type;
    if (!check_keys(call, y.dtype && y.dtype != DT_STRING ? DT_INT64 : y.dtype, categories)) return false;
    return y.rank == RANK_UNKNOWN || (type_add_axis(&y, y.rank, (int64_t)categories->count, call->error) &&
                                      op_set_shape(call, 0, y.rank, y.dims));
}

static bool run_one_hot(OpCall *call) {
    const Tensor *categories = *(const Tensor **)call->params, *x = op_in_as(call, 0, categories->dtype);
    Index index = index_of_list(call, categories);
    for (size_t i = 0; x && index.entries && i < x->count; i++) {
        int64_t found = index_find(index, element_key(x, i));
        if (found < 0 && !op_int(call, "zeros", 1))
            return op_fail_input(call, 0, "has an unknown category at element %zu, which zeros=0 forbids", i);
        for (size_t k = 0; k < categories->count; k++)
            out_reals(call, 0)[i * categories->count + k] = (int64_t)k == found;
    }
    return x && index.entries;
}

/* ---- Maps ---- */

static const Tensor *map_part(const OpCall *call, int part) {
    return call->in[0].datum.list->items[part].tensor;
}

/* Fills the output with the map's value for each of `keys`, or else with zero or the empty string. */
static bool spread_map(OpCall *call, const Tensor *keys, const Tensor *values) {
    Index index = index_of_list(call, map_part(call, 0));
    Tensor *y = keys && values && index.entries ? op_new_output(call, 0, SIZES(1, (int64_t)keys->count)) : NULL;
    for (size_t i = 0; y && i < keys->count; i++) {
        int64_t found = index_find(index, element_key(keys, i));
        if (found >= 0)
            element_copy(y, i, values, (size_t)found);
        else if (y->dtype != DT_STRING)
            tensor_set_int(y, i, 0);
    }
    return y;
}

static bool shape_dict(OpCall *call) {
    const Tensor *vocabulary = *(const Tensor **)call->params = list_needed(call, "string_vocabulary int64_vocabulary");
    call->out[0].type.dtype = type_item(call->in[0].type)->dtype;
    return check_keys(call, op_dtype(call, 0), vocabulary) &&
           op_set_shape(call, 0, SIZES(1, (int64_t)vocabulary->count));
}

static bool run_dict(OpCall *call) {
    return spread_map(call, *(const Tensor **)call->params, map_part(call, 1));
}

static bool shape_cast_map(OpCall *call) {
    int target, *sparse = call->params;
    int64_t width;
    if (!op_choice(call, "cast_to", &target) || !op_choice(call, "map_form", sparse) ||
        !op_int_from(call, "max_map", 1, *sparse, &width))
        return false;
    call->out[0].type.dtype = (DType[]){DT_FLOAT, DT_STRING, DT_INT64}[target];
    return op_set_shape(call, 0, SIZES(1, *sparse ? width : SIZE_UNKNOWN));
}

static int compare_ints(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool run_cast_map(OpCall *call) {
    bool sparse = *(int *)call->params;
    Tensor *keys = sparse ? op_temporary(call, DT_INT64, SIZES(op_int(call, "max_map", 1)))
                          : op_keep(call, tensor_copy(map_part(call, 0), call->error));
    if (!keys) return false;
    for (size_t i = 0; sparse && i < keys->count; i++) tensor_set_int(keys, i, (int64_t)i);
    qsort(keys->data, keys->count, sizeof(int64_t), compare_ints);
    Attr to = attr_of_int(NAME("to"), call->out[0].type.dtype);
    const Tensor *values = map_part(call, 1);
    return spread_map(call, keys, op_keep(call, op_apply("Cast", 13, &to, 1, &values, 1, call->error)));
}

static bool shape_zip(OpCall *call) {
    const Tensor *labels = *(const Tensor **)call->params = list_needed(call, "classlabels_strings classlabels_int64s");
    if (!labels) return false;
    Type value = type_tensor(DT_FLOAT, 0, NULL), map = type_holding(TYPE_MAP, labels->dtype, &value);
    call->out[0].type = type_holding(TYPE_SEQUENCE, DT_UNDEFINED, &map);
    return op_expect_rank(call, 0, 1, 2) && op_expect_dim(call, 0, -1, (int64_t)labels->count);
}

static bool run_zip(OpCall *call) {
    const Tensor *labels = *(const Tensor **)call->params;
    size_t count = op_in(call, 0)->count / labels->count;
    const Tensor *rows = op_reshaped(call, op_in(call, 0), SIZES((int64_t)count, (int64_t)labels->count));
    Datum maps = call->out[0].datum = datum_new_list(DATUM_SEQUENCE, DT_FLOAT, count);
    for (size_t row = 0; rows && row < count; row++) {
        Tensor *values = tensor_piece(rows, 0, (int64_t)row, 1, true, call->error);
        if (!values) return false;
        maps.list->items[row] = datum_new_list(DATUM_MAP, DT_FLOAT, 2);
        maps.list->items[row].list->items[0] = datum_of_tensor(tensor_retain(labels));
        maps.list->items[row].list->items[1] = datum_of_tensor(values);
    }
    return rows;
}

static const OpDef ops[] = {
    {"LabelEncoder", "The value that is listed for each element, or a default.",
     "versions 1 2 4; in X:T1; out Y:T2; attr classes_strings?:strings@1-1, default_float:float=-0@2, "
     "default_int64:int=-1, default_string:string=\"_Unused\", default_tensor?:tensor@4, keys_floats?:floats@2, "
     "keys_int64s?:ints@2, keys_strings?:strings@2, keys_tensor?:tensor@4, values_floats?:floats@2, "
     "values_int64s?:ints@2, values_strings?:strings@2, values_tensor?:tensor@4; T1 = int64, string, float@2, "
     "double@4, int16@4, int32@4; T2 = int64, string, float@2, double@4, int16@4, int32@4;"
     "is elementwise; role X:key;",
     CLASS_ELEMENTWISE, 0, shape_label_encoder, run_mapping, sizeof(Mapping)},
    {"CategoryMapper", "The integer that is listed for each string, or the string for each integer.",
     "versions 1; in X:T1; out Y:T2; attr cats_int64s?:ints, cats_strings?:strings, default_int64:int=-1, "
     "default_string:string=\"_Unused\"; T1 = int64, string; T2 = int64, string;"
     "is elementwise; role X:key;",
     CLASS_ELEMENTWISE, 0, shape_category_mapper, run_mapping, sizeof(Mapping)},
    {"OneHotEncoder", "For each element, a vector with 1 at the position of its category.",
     "versions 1; in X:T; out Y:float; attr cats_int64s?:ints, cats_strings?:strings, zeros:int=1; T = double, "
     "float, int32, int64, string; role X:key;",
     CLASS_ENCODING, OP_IN_DOUBLE, shape_one_hot, run_one_hot, sizeof(Tensor *), .range = range_of_flags},
    {"DictVectorizer", "A map's values as a row, in the order of a vocabulary.",
     "versions 1; in X:T1; out Y:T2; attr int64_vocabulary?:ints, string_vocabulary?:strings; T1 = "
     "map(int64,double), map(int64,float), map(int64,string), map(string,double), map(string,float), "
     "map(string,int64); T2 = double, float, int64, string; role X:key;",
     CLASS_ENCODING, OP_MAKES_OUTPUTS, shape_dict, run_dict, sizeof(Tensor *)},
    {"CastMap", "A map's values as a row, in the order of their keys or at the positions that those name.",
     "versions 1; in X:T1; out Y:T2; attr cast_to:string(TO_FLOAT TO_STRING TO_INT64)=\"TO_FLOAT\", "
     "map_form:string(DENSE SPARSE)=\"DENSE\", max_map:int=1; T1 "
     "= map(int64,float), map(int64,string); T2 = float, int64, string;",
     CLASS_ENCODING, OP_MAKES_OUTPUTS, shape_cast_map, run_cast_map, sizeof(int)},
    {"ZipMap", "Each row as a map from class labels to its elements.",
     "versions 1; in X:float; out Z:T; attr classlabels_int64s?:ints, classlabels_strings?:strings; T = "
     "seq(map(int64,float)), seq(map(string,float));",
     CLASS_ENCODING, OP_MAKES_OUTPUTS, shape_zip, run_zip, sizeof(Tensor *)},
};
OP_FAMILY(ml_categories, "ai.onnx.ml", ops);
