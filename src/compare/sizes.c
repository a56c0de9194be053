#include "compare/sizes.h"

#include "infer/empty.h"
#include "ir/fingerprint.h"
#include "ir/label.h"

/* The k-th size is base + step * distinct[k]. Convolutions need a least length, reshapes and skips a divisor. */
static const struct {
    int64_t base, step;
} scales[] = {{0, 1}, {27, 2}, {0, 8}, {0, 12}, {0, 32}, {224, 0}, {0, 64}, {0, 60}, {0, 256}, {0, 1600}};

static const int64_t distinct[] = {2, 5, 3, 7, 4, 6, 9, 8, 11, 10, 13, 12};

enum { IMAGE_SCALE = 1, MAX_RELATED_SYMBOLS = 6, MAX_CONSTANT_SCHEMES = 24, LONG_SIZE = 96 };

typedef enum { TIE_NONE, TIE_BY_AXIS, TIE_BATCH_ONE, TIE_ALL, TIE_COUNT } Tie;

typedef struct {
    int scale;
    Tie tie;
    bool everywhere;   /* the scale applies to first axes too */
    int64_t constant;  /* if not 0, what every size but the batch is */
    size_t sum, of[2]; /* if not 0, 1 + the place of a symbol that is the sum of those at `of`, or equals the one */
    bool unhinted;
} Scheme;

Symbol *sizer_symbol(const Sizer *sizer, Size key) {
    uint64_t place = size_is_const(key) ? 0 : map_get(&sizer->places, (uint64_t)key);
    return place ? &sizer->symbols.items[place - 1] : NULL;
}

typedef struct {
    Sizer *sizer;
    int axis, rank;
} Sighting;

static Size meet_symbol(void *context, Size key) {
    const Sighting *at = context;
    Sizer *sizer = at->sizer;
    if (sizer_symbol(sizer, key)) return key;
    bool spatial = at->axis >= 2 || (at->axis == 1 && at->rank >= 3);
    vec_push(&sizer->symbols,
             (Symbol){key, at->axis, spatial, .equals = SIZE_UNKNOWN, .hint = SIZE_UNKNOWN, .aimed = -1});
    map_put(&sizer->places, (uint64_t)key, sizer->symbols.count);
    return key;
}

static void meet_type(Sizer *sizer, Type *type, uint64_t key) {
    if (type->element) {
        Type element = *type->element;
        if (element.element || element.rank != RANK_UNKNOWN) meet_type(sizer, &element, hash_mix(key));
        type->element = type_intern(&element);
        return;
    }
    bool ranked = type->rank != RANK_UNKNOWN;
    for (int axis = 0; axis < (ranked ? type->rank : GUESSED_RANK); axis++) {
        Size *dim = &type->dims[axis];
        if (!ranked || *dim == SIZE_UNKNOWN || (size_is_const(*dim) && *dim < 0))
            *dim = size_opaque(hash_combine(key, (uint64_t)axis));
        size_map_leaves(*dim, meet_symbol, &(Sighting){sizer, axis, type->rank});
    }
}

static void pin(Sizer *sizer, Size key, int64_t value) {
    Symbol *symbol = sizer_symbol(sizer, key);
    if (symbol) symbol->pinned = true, symbol->value = value;
}

/* The leaves may have the second model's types, while what the nodes require is in the first one's terms. */
static void find_aliases(Sizer *sizer) {
    const Question *question = sizer->question;
    for (size_t i = 0; i < question->leaves.count; i++) {
        ValueId value = question->leaves.items[i].of[SIDE_BEFORE];
        const Type *own = value ? infer_type(question->models[SIDE_BEFORE], value) : NULL;
        for (int axis = 0; own && own->rank == sizer->types[i].rank && axis < own->rank; axis++) {
            Size size = own->dims[axis];
            bool bare = size_symbol_name(size) || size_opaque_key(size, &(uint64_t){0});
            if (bare && !sizer_symbol(sizer, size))
                map_put(&sizer->aliases, (uint64_t)size, (uint64_t)sizer->types[i].dims[axis]);
        }
    }
}

static void pin_labels(Sizer *sizer) {
    const CheckOptions *options = sizer->question->options;
    for (const NamedSize *size = options->sizes; size && size < options->sizes + options->size_count; size++)
        for (size_t i = 0; i < sizer->symbols.count; i++) {
            const Symbol *symbol = &sizer->symbols.items[i];
            if (!symbol->pinned && size_label(symbol->key) == size->name) pin(sizer, symbol->key, size->size);
        }
}

/* Whether sizes that a region's leaves derive from the symbols have shrunk to next to nothing. */
static bool is_cramped(const Sizer *sizer) {
    for (size_t i = 0; i < sizer->question->leaves.count; i++) {
        const Type *type = &sizer->types[i];
        for (int axis = 0; !type->element && axis < type->rank; axis++)
            if (!size_is_const(type->dims[axis]) && !sizer_symbol(sizer, type->dims[axis]) &&
                sizer_value(sizer, type->dims[axis]) < 2)
                return true;
    }
    return false;
}

void sizer_start(Sizer *sizer, const Question *question) {
    *sizer = (Sizer){question, .types = NEW_ARRAY(Type, question->leaves.count + 1)};
    for (size_t i = 0; i < question->leaves.count; i++) {
        const Leaf *leaf = &question->leaves.items[i];
        Type *type = &sizer->types[i];
        *type = *leaf->type;
        meet_type(sizer, type, hash_mix(i + 1));
        for (Size e = 0; leaf->elements && e < type_element_count(type); e++)
            size_map_leaves(leaf->elements[e], meet_symbol, &(Sighting){sizer, 1, 2});
        const Tensor *fixed = leaf->fixed.tensor;
        for (int axis = 0; fixed && fixed->rank == type->rank && axis < type->rank; axis++)
            pin(sizer, type->dims[axis], fixed->dims[axis]);
    }
    pin_labels(sizer);
    if (!question->local) {
        find_aliases(sizer);
        sizer_find_hints(sizer);
    }
    if (!question->local && question->convolutions >= 3) sizer->first_scale = IMAGE_SCALE;
    sizer_choose(sizer, SIZES_DISTINCT, 0, NULL, 0);
    if (is_cramped(sizer)) sizer->first_scale = IMAGE_SCALE;
    sizer_choose(sizer, SIZES_DISTINCT, 0, NULL, 0);
    if (is_cramped(sizer)) sizer->first_scale = IMAGE_SCALE + 3;
}

void sizer_free(Sizer *sizer) {
    vec_free(&sizer->symbols);
    map_free(&sizer->places);
    map_free(&sizer->aliases);
    vec_free(&sizer->demands);
    free(sizer->types);
}

static bool related_scheme(const Sizer *sizer, size_t *number, Scheme *scheme) {
    size_t count = sizer->symbols.count <= MAX_RELATED_SYMBOLS ? sizer->symbols.count : 0;
    for (int equal = 0; equal < 2; equal++)
        for (size_t sum = 0; sum < count; sum++)
            for (size_t a = 0; a < count; a++)
                for (size_t b = equal ? a : a + 1; b < (equal ? a + 1 : count); b++) {
                    bool sensible = sum != a && sum != b && !sizer->symbols.items[sum].pinned;
                    if (!sensible || (*number)--) continue;
                    *scheme = (Scheme){sizer->first_scale, .sum = sum + 1, .of = {a, b}};
                    return true;
                }
    return false;
}

/* The guesses, from the least binding: ties between sizes, sums of sizes, larger scales, the graph's own numbers. */
static bool scheme_at(const Sizer *sizer, size_t number, Scheme *scheme) {
    *scheme = (Scheme){sizer->first_scale};
    if (number-- == 0) return true;
    if (sizer->hinted && number-- == 0) {
        scheme->unhinted = true;
        return true;
    }
    scheme->tie = TIE_BY_AXIS;
    if (number-- == 0 || related_scheme(sizer, &number, scheme)) return true;
    if (number < COUNT_OF(scales) * TIE_COUNT) {
        *scheme = (Scheme){(int)(number % COUNT_OF(scales)), (Tie)(number / COUNT_OF(scales))};
        scheme->everywhere = scheme->tie == TIE_BY_AXIS || scheme->tie == TIE_ALL;
        return true;
    }
    number -= COUNT_OF(scales) * TIE_COUNT;
    size_t pick = number / 2, count = MIN(sizer->question->integers.count, MAX_CONSTANT_SCHEMES);
    int64_t constant = pick && pick <= count ? sizer->question->integers.items[pick - 1] : 1;
    *scheme = (Scheme){.tie = number % 2 ? TIE_ALL : TIE_BATCH_ONE, .constant = MAX(1, MIN(constant, 4096))};
    return pick <= count;
}

bool sizer_next_scheme(Sizer *sizer) {
    Scheme scheme;
    bool free_symbols = false;
    for (size_t i = 0; i < sizer->symbols.count; i++) free_symbols |= !sizer->symbols.items[i].pinned;
    while (free_symbols && scheme_at(sizer, ++sizer->scheme, &scheme)) {
        sizer_choose(sizer, SIZES_DISTINCT, 0, NULL, 0);
        if (sizer_meets_demands(sizer)) return true;
    }
    return false;
}

static int64_t scheme_value(const Sizer *sizer, const Scheme *scheme, size_t place, size_t turn) {
    const Symbol *symbol = &sizer->symbols.items[place];
    if (scheme->tie == TIE_BATCH_ONE && symbol->axis == 0) return 1;
    if (scheme->constant) return scheme->constant;
    size_t rank = scheme->tie == TIE_ALL ? 0 : place, used = MAX(4, MIN(sizer->symbols.count, COUNT_OF(distinct)));
    if (scheme->tie == TIE_BY_AXIS && !size_symbol_name(symbol->key)) rank = (size_t)symbol->axis;
    int64_t small = distinct[(rank + turn) % used];
    bool scaled = scheme->everywhere || (scheme->scale == sizer->first_scale ? symbol->spatial : symbol->axis > 0);
    if (!scaled) return scheme->scale && symbol->axis == 0 ? 2 + (int64_t)((rank + turn) % 2) : small;
    return scales[scheme->scale].base +
           scales[scheme->scale].step * (scales[scheme->scale].step < 32 ? small : 1 + small % 3);
}

/* The graph's own numbers come largest first, and each just past itself before at itself. */
static int64_t stretched(const Sizer *sizer, SizeStrategy strategy, size_t round, Random *random, int64_t longest) {
    const Question *question = sizer->question;
    int64_t constant = longest;
    for (size_t passed = 0; strategy == SIZES_NEAR_CONSTANT && constant > 1 && passed <= round / 2; passed++) {
        int64_t below = 0;
        for (size_t i = 0; i < question->integers.count; i++) {
            int64_t integer = question->integers.items[i];
            if (integer > -constant && integer < constant) below = MAX(below, llabs(integer));
        }
        constant = below;
    }
    if (strategy == SIZES_NEAR_CONSTANT && constant > 1) return constant + (round % 2 == 0);
    int64_t length = 8 + (int64_t)random_below(random, 64);
    return MIN(length, longest);
}

static void apply_scheme(Sizer *sizer, const Scheme *scheme, size_t round) {
    Symbol *symbols = sizer->symbols.items;
    sizer_relate(sizer, scheme->unhinted ? HINTS_IGNORED : sizer->hints, round);
    if (!scheme->sum) return;
    int64_t second = scheme->of[1] == scheme->of[0] ? 0 : symbols[scheme->of[1]].value;
    symbols[scheme->sum - 1].value = symbols[scheme->of[0]].value + second;
    sizer_relate(sizer, HINTS_IGNORED, round);
}

/* A long size is costly enough with a batch of one. */
static void apply_aims(Sizer *sizer) {
    bool long_size = false;
    sizer->emptied = sizer->long_aim = false;
    for (size_t i = 0; i < sizer->symbols.count; i++) {
        long_size |= sizer->symbols.items[i].aimed > LONG_SIZE && sizer->symbols.items[i].axis > 0;
        sizer->long_aim |= sizer->symbols.items[i].aimed > LONGEST_PLAIN_SIZE;
        sizer->emptied |= sizer->symbols.items[i].aimed == 0;
    }
    for (size_t i = 0; i < sizer->symbols.count; i++) {
        Symbol *symbol = &sizer->symbols.items[i];
        if (long_size && symbol->axis == 0 && !symbol->pinned) symbol->value = 1;
        if (symbol->aimed >= sizer->empties_alone) symbol->value = symbol->aimed;
    }
}

void sizer_forget_aims(Sizer *sizer) {
    for (size_t i = 0; i < sizer->symbols.count; i++) sizer->symbols.items[i].aimed = -1;
    sizer->single = 0;
    sizer->empties_alone = false;
}

/* The symbol as the original's inference has it, or SIZE_UNKNOWN if that does not know of it. */
static Size in_original(const Sizer *sizer, const Symbol *symbol) {
    const Question *question = sizer->question;
    if (size_symbol_name(symbol->key)) return symbol->key;
    for (size_t i = 0; i < question->leaves.count; i++) {
        ValueId value = question->leaves.items[i].of[SIDE_BEFORE];
        const Type *own = value ? infer_type(question->models[SIDE_BEFORE], value) : NULL;
        for (int axis = 0; own && own->rank == sizer->types[i].rank && axis < own->rank; axis++)
            if (sizer->types[i].dims[axis] == symbol->key && size_opaque_key(own->dims[axis], &(uint64_t){0}))
                return own->dims[axis];
    }
    return SIZE_UNKNOWN;
}

bool sizer_may_be_empty(const Sizer *sizer, const Symbol *symbol) {
    const CheckOptions *options = sizer->question->options;
    Size size = in_original(sizer, symbol);
    if (size == SIZE_UNKNOWN) return false;
    uint64_t known = options->empty_sizes ? map_get(options->empty_sizes, (uint64_t)size) : 0;
    if (!known)
        known = 1 + (options->presumed ? size_counts_from_zero
                                       : size_may_be_empty)(sizer->question->models[SIDE_BEFORE], size);
    if (options->empty_sizes) map_put(options->empty_sizes, (uint64_t)size, known);
    return known > 1;
}

void sizer_choose(Sizer *sizer, SizeStrategy strategy, size_t round, Random *random, int64_t longest) {
    Scheme scheme;
    scheme_at(sizer, sizer->scheme, &scheme);
    if (strategy == SIZES_EQUAL) scheme.tie = TIE_ALL;
    size_t count = sizer->symbols.count, turn = random ? random_below(random, COUNT_OF(distinct)) : 0;
    size_t chosen = count ? count - 1 - round % count : 0;
    for (size_t i = 0; i < count; i++) {
        Symbol *symbol = &sizer->symbols.items[i];
        if (symbol->pinned) continue;
        symbol->value = scheme_value(sizer, &scheme, i, turn);
        bool large = symbol->value > distinct[COUNT_OF(distinct) - 2];
        if (strategy == SIZES_ONES && !large) symbol->value = 1;
        if (strategy == SIZES_SOME_ONES && (i == chosen || random_below(random, 3) == 0)) symbol->value = 1;
        if (strategy >= SIZES_LONG && i == chosen)
            symbol->value = stretched(sizer, strategy, round / count, random, longest);
    }
    apply_aims(sizer);
    apply_scheme(sizer, &scheme, round);
    EACH_IN (symbol, sizer->symbols) {
        if (symbol->key == sizer->single || (sizer->single == SIZE_UNKNOWN && !symbol->pinned)) symbol->value = 1;
        if (symbol->aimed == 0) symbol->value = 0;
    }
}

static Size replace_by_value(void *context, Size key) {
    const Sizer *sizer = context;
    const Symbol *symbol = sizer_symbol(sizer, key);
    if (symbol) return MAX(symbol->value, !symbol->pinned && !sizer->emptied);
    if (!map_has(&sizer->aliases, (uint64_t)key)) return SIZE_UNKNOWN;
    return sizer_value(sizer, (Size)map_get(&sizer->aliases, (uint64_t)key));
}

Size sizer_value(const Sizer *sizer, Size size) {
    if (size_is_const(size) || size == SIZE_UNKNOWN) return size;
    return size_map_leaves(size, replace_by_value, (void *)sizer);
}
