#include "ir/label.h"

#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "ir/size_form.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

bool label_is_identifier(Name label) {
    return strspn(label, LETTERS "_" DIGITS) == name_size(label) && !strspn(label, DIGITS);
}

/* Converters number the names that they make up, such as unk__12, and repeat one only for the same size. */
bool label_is_placeholder(Name label) {
    static const char *const words[] = {"none",    "null", "nil",     "nan", "unk", "unk__",    "unknown",
                                        "unnamed", "dyn",  "dynamic", "any", "-1",  "variable", "undefined"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(label, words[i]) == 0) return true;
    return strspn(label, "?*_-. ") == name_size(label);
}

/* As in [N,3,N,N]: no model ties its batch to the side of an image, so one word was put on every open axis. */
static bool labels_every_kind_of_axis(const Type *type, Size size) {
    if (type->rank < 3 || type->dims[0] != size) return false;
    for (int axis = 1; axis < type->rank; axis++)
        if (type->dims[axis] == size) return true;
    return false;
}

bool type_axis_is_hint(const Type *declared, int axis) {
    Name label = size_symbol_name(declared->dims[axis]);
    if (!label) return false;
    return !label_is_identifier(label) || label_is_placeholder(label) ||
           labels_every_kind_of_axis(declared, declared->dims[axis]);
}

Name size_label(Size size) {
    const Atom *atom = size_atom(size);
    return atom ? atom->name : NULL;
}

Name size_hint(Size size) {
    return size_symbol_name(size) ? NULL : size_label(size);
}
