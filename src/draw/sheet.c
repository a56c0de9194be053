#include "draw/sheet.h"

#include <string.h>

#include "base/text.h"

enum { MAX_DEPTH = 256 };

typedef struct {
    Box *box;
    Twin graph; /* where nodes go; no draft outside a panel */
} Level;

typedef struct {
    FILE *input;
    char *words[3];
    size_t capacities[3];
    Level levels[MAX_DEPTH];
    size_t depth;
    Twin last;
    unsigned clusters;
    Error *error;
} Reader;

void set_attribute(void *object, const char *key, const char *value) {
    /* Declared on the root, or a cluster's value would become the default of the clusters in it. */
    Agraph_t *root = agroot(object);
    int kind = agobjkind(object) == AGRAPH || agobjkind(object) == AGNODE ? agobjkind(object) : AGEDGE;
    Agsym_t *symbol = agattr(root, kind, (char *)key, NULL);
    agxset(object, symbol ? symbol : agattr(root, kind, (char *)key, ""), (char *)value);
}

double number_attribute(void *object, const char *key) {
    const char *text = agget(object, (char *)key);
    return text ? strtod(text, NULL) : 0;
}

static bool read_word(Reader *reader, int slot) {
    return getdelim(&reader->words[slot], &reader->capacities[slot], '\0', reader->input) > 0;
}

static Level *top(Reader *reader) {
    return &reader->levels[reader->depth];
}

static bool push(Reader *reader, Level level) {
    if (reader->depth + 1 == MAX_DEPTH) return fail(reader->error, "the scene nests more than %d deep", MAX_DEPTH);
    reader->levels[++reader->depth] = level;
    reader->last = level.graph;
    return true;
}

static Agraph_t *new_cluster(Reader *reader, Agraph_t *parent) {
    return agsubg(parent, phrase("cluster%u", ++reader->clusters).text, true);
}

static bool begin_box(Reader *reader, BoxKind kind) {
    Box *parent = top(reader)->box;
    if (parent->kind == BOX_PANEL) return fail(reader->error, "a panel cannot hold a %s", reader->words[0]);
    Box *box = NEW(Box);
    vec_push(&parent->children, box);
    box->kind = kind;
    box->frame = new_cluster(reader, parent->frame);
    box->draft = kind == BOX_PANEL ? agopen("panel", Agdirected, NULL) : NULL;
    return push(reader, (Level){box, {box->draft, box->frame}});
}

static void add_part(Reader *reader, void *draft, void *final) {
    reader->last = (Twin){draft, final};
    vec_push(&top(reader)->box->parts, reader->last);
}

static bool begin_cluster(Reader *reader) {
    Twin parent = top(reader)->graph;
    add_part(reader, new_cluster(reader, parent.draft), new_cluster(reader, parent.final));
    return push(reader, (Level){top(reader)->box, reader->last});
}

static bool add_node(Reader *reader) {
    Twin graph = top(reader)->graph;
    add_part(reader, agnode(graph.draft, reader->words[1], true), agnode(graph.final, reader->words[1], true));
    return true;
}

static Agedge_t *join(Agraph_t *graph, char *tail_name, char *head_name) {
    Agnode_t *tail = agnode(graph, tail_name, false), *head = agnode(graph, head_name, false);
    return tail && head ? agedge(graph, tail, head, NULL, true) : NULL;
}

static bool add_edge(Reader *reader) {
    Box *panel = top(reader)->box;
    Agedge_t *draft = join(panel->draft, reader->words[1], reader->words[2]);
    if (!draft) return fail(reader->error, "the edge from %s to %s lacks a node", reader->words[1], reader->words[2]);
    add_part(reader, draft, join(panel->frame, reader->words[1], reader->words[2]));
    return true;
}

static bool set_plain(Reader *reader) {
    if (reader->last.draft) set_attribute(reader->last.draft, reader->words[1], reader->words[2]);
    set_attribute(reader->last.final, reader->words[1], reader->words[2]);
    return true;
}

static void set_markup(void *object, const char *key, char *markup) {
    char *marked = agstrdup_html(agroot(object), markup);
    set_attribute(object, key, marked);
}

static bool set_html(Reader *reader) {
    if (reader->last.draft) set_markup(reader->last.draft, reader->words[1], reader->words[2]);
    set_markup(reader->last.final, reader->words[1], reader->words[2]);
    return true;
}

static bool end_level(Reader *reader) {
    if (!reader->depth) return fail(reader->error, "`end` has nothing to end");
    reader->depth--;
    return true;
}

static const char *const BOX_WORDS[] = {
    [BOX_COLUMN] = "column", [BOX_ROW] = "row", [BOX_FLOW] = "flow", [BOX_PANEL] = "panel"};

static const struct {
    const char *word;
    int operands;
    bool needs_panel;
    bool (*obey)(Reader *reader);
} STATEMENTS[] = {
    {"cluster", 0, true, begin_cluster}, {"node", 1, true, add_node},  {"edge", 2, true, add_edge},
    {"set", 2, false, set_plain},        {"html", 2, false, set_html}, {"end", 0, false, end_level},
};

static bool read_statement(Reader *reader) {
    const char *word = reader->words[0];
    for (BoxKind kind = BOX_COLUMN; kind <= BOX_PANEL; kind++)
        if (!strcmp(word, BOX_WORDS[kind])) return begin_box(reader, kind);
    for (size_t i = 0; i < COUNT_OF(STATEMENTS); i++) {
        if (strcmp(word, STATEMENTS[i].word) != 0) continue;
        if (STATEMENTS[i].needs_panel && !top(reader)->graph.draft)
            return fail(reader->error, "`%s` belongs in a panel", word);
        for (int slot = 1; slot <= STATEMENTS[i].operands; slot++)
            if (!read_word(reader, slot)) return fail(reader->error, "the scene ends in the middle of `%s`", word);
        return STATEMENTS[i].obey(reader);
    }
    return fail(reader->error, "the scene has the unknown word `%.40s`", word);
}

bool sheet_read(FILE *input, Box *root, Error *error) {
    *root = (Box){.kind = BOX_COLUMN, .frame = agopen("govsh", Agdirected, NULL)};
    Reader reader = {input, .levels = {{root, {NULL, root->frame}}}, .last = {NULL, root->frame}, .error = error};
    bool ok = true;
    while (ok && read_word(&reader, 0)) ok = read_statement(&reader);
    for (size_t i = 0; i < COUNT_OF(reader.words); i++) free(reader.words[i]);
    return ok && (!reader.depth || fail(error, "the scene lacks an `end`"));
}

void box_free(GVC_t *context, Box *box) {
    for (size_t i = 0; i < box->children.count; i++) {
        box_free(context, box->children.items[i]);
        free(box->children.items[i]);
    }
    if (box->draft) {
        gvFreeLayout(context, box->draft);
        agclose(box->draft);
    }
    vec_free(&box->children);
    vec_free(&box->parts);
}
