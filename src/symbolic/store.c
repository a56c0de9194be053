/* Interning, and the choice of one term for all that differ only by the rounding of constants. */
#include "symbolic/store.h"

#include <string.h>

#include "ir/fingerprint.h"

enum { MAX_ARGUMENTS = 64 };

Terms *terms_new(TermRules rules) {
    Terms *terms = NEW(Terms);
    terms->rules = rules;
    terms->rounding = 1;
    vec_push(&terms->records, (TermRecord){TERM_NONE});
    vec_push(&terms->variables, (VariableRecord){0});
    return terms;
}

void terms_free(Terms *terms) {
    for (size_t i = 0; i < terms->tables.count; i++) tensor_release(terms->tables.items[i].tensor);
    vec_free(&terms->tables);
    vec_free(&terms->records);
    vec_free(&terms->words);
    vec_free(&terms->variables);
    vec_free(&terms->nonempty);
    vec_free(&terms->chosen);
    map_free(&terms->interned);
    map_free(&terms->keyed_variables);
    map_free(&terms->table_places);
    map_free(&terms->agreements);
    map_free(&terms->truths);
    free(terms);
}

int terms_depth(const Terms *terms) {
    return terms->depth;
}

static bool holds_words(const Terms *terms, Term term, TermRecord record, const int64_t *words) {
    TermRecord own = term_record(terms, term);
    return own.kind == record.kind && own.count == record.count &&
           memcmp(terms->words.items + own.start, words, record.count * sizeof *words) == 0;
}

Term term_intern(Terms *terms, TermRecord record, const int64_t *words) {
    uint64_t hash = record.kind;
    for (size_t i = 0; i < record.count; i++) hash = hash_combine(hash, (uint64_t)words[i]);
    for (Term known; (known = (Term)map_get(&terms->interned, hash | 1)); hash = hash_combine(hash, 0))
        if (holds_words(terms, known, record, words)) return known;
    record.start = (uint32_t)terms->words.count;
    for (size_t i = 0; i < record.count; i++) vec_push(&terms->words, words[i]);
    vec_push(&terms->records, record);
    map_put(&terms->interned, hash | 1, terms->records.count - 1);
    return (Term)terms->records.count - 1;
}

Term term_of_operands(Terms *terms, TermKind kind, DType dtype, Term a, Term b) {
    bool commutes = kind == TERM_PLUS || kind == TERM_TIMES || kind == TERM_EQUAL;
    a = term_representative(terms, a);
    b = term_representative(terms, b);
    int64_t words[] = {commutes ? MIN(a, b) : a, commutes ? MAX(a, b) : b, dtype};
    Levels free = term_record(terms, a).free | term_record(terms, b).free;
    return a ? term_intern(terms, (TermRecord){kind, .count = 3, .free = free}, words) : 0;
}

Term term_read(Terms *terms, uint64_t source, Term place) {
    TermRecord record = {TERM_READ, .count = 2, .free = term_record(terms, place).free};
    return place ? term_intern(terms, record, (int64_t[]){(int64_t)source, place}) : 0;
}

Term term_apply(Terms *terms, uint64_t function, const Term *arguments, size_t count, bool commutes) {
    if (count > MAX_ARGUMENTS) return 0;
    int64_t words[MAX_ARGUMENTS + 1] = {(int64_t)function};
    TermRecord record = {TERM_APPLY, .count = (uint32_t)count + 1};
    for (size_t i = 0; i < count; i++) {
        words[i + 1] = term_representative(terms, arguments[i]);
        if (!words[i + 1]) return 0;
        record.free |= term_record(terms, arguments[i]).free;
    }
    if (commutes && count == 2 && words[1] > words[2])
        return term_intern(terms, record, (int64_t[]){words[0], words[2], words[1]});
    return term_intern(terms, record, words);
}

/* ---- Representatives ---- */

static bool linears_agree(Terms *terms, const Linear *a, const Linear *b) {
    if (a->count != b->count) return false;
    for (int i = 0; i < a->count; i++)
        if (a->parts[i].term != b->parts[i].term) return false;
    for (int i = 0; i < a->count; i++)
        if (!constants_agree(terms, a->parts[i].factor, b->parts[i].factor)) return false;
    return constants_agree(terms, a->constant, b->constant);
}

Term term_representative(Terms *terms, Term term) {
    uint64_t truth = term ? map_get(&terms->truths, term) : 0;
    if (truth) return index_of_size(terms, (Size)truth - 1);
    if (term_kind(terms, term) != TERM_LINEAR && !term_is_constant(terms, term)) return term;
    Linear own = linear_of(terms, term);
    if (own.count == 1) {
        Linear bare = linear_of(terms, own.parts[0].term);
        if (linears_agree(terms, &own, &bare)) return own.parts[0].term;
    }
    for (size_t i = 0; i < terms->chosen.count; i++) {
        Term other = terms->chosen.items[i];
        if (other == term) return term;
        if (term_record(terms, other).free != term_record(terms, term).free) continue;
        Linear known = linear_of(terms, other);
        if (linears_agree(terms, &own, &known)) return other;
    }
    vec_push(&terms->chosen, term);
    return term;
}

bool terms_equal(Terms *terms, Term a, Term b) {
    if (!a || !b) return false;
    return a == b || term_representative(terms, a) == term_representative(terms, b);
}
