/* Lays out each panel, packs the boxes, and writes the positions onto the sheet. Graphviz's y axis points up. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "draw/sheet.h"

/* The width over the height that a flow aims at: a wide screen, less the headings. */
static const double GOOD_ASPECT = 2;

typedef struct {
    double left, top, width, height;
} Area;

/* ---- Measuring ---- */

/* The children of a flow that share a column with the one at `first`. */
typedef struct {
    size_t end;
    double width, height;
} Column;

static Column column_from(const Box *box, size_t first, double limit) {
    double gap = number_attribute(box->frame, "gap");
    Column column = {first, 0, -gap};
    for (; column.end < box->children.count; column.end++) {
        const Box *child = box->children.items[column.end];
        if (column.end > first && column.height + gap + child->height > limit + 0.5) break;
        column.width = fmax(column.width, child->width);
        column.height += gap + child->height;
    }
    return column;
}

static void measure_columns(Box *box, double limit) {
    double gap = number_attribute(box->frame, "gap");
    box->column_height = limit;
    box->width = box->height = 0;
    for (size_t first = 0; first < box->children.count;) {
        Column column = column_from(box, first, limit);
        box->width += column.width + (first ? gap : 0);
        box->height = fmax(box->height, column.height);
        first = column.end;
    }
}

static bool is_too_wide(const Box *box) {
    double room = number_attribute(box->frame, "room");
    return room > 0 && box->width > room;
}

/* The first try is one column, which stands if nothing else has room. */
static void measure_flow(Box *box) {
    enum { TRIES = 200 };
    double whole = column_from(box, 0, INFINITY).height, best_limit = whole, best_side = INFINITY;
    for (int i = TRIES; i > 0; i--) {
        measure_columns(box, whole * i / TRIES);
        /* The area keeps a last, nearly empty column from coming free. */
        double side = fmax(box->width / GOOD_ASPECT, box->height) + sqrt(box->width * box->height);
        if (side >= best_side || (i < TRIES && is_too_wide(box))) continue;
        best_side = side;
        best_limit = box->column_height;
    }
    measure_columns(box, best_limit);
}

static bool measure(GVC_t *context, Box *box, Error *error) {
    for (size_t i = 0; i < box->children.count; i++)
        if (!measure(context, box->children.items[i], error)) return false;
    if (box->kind == BOX_PANEL) {
        if (gvLayout(context, box->draft, "dot")) return fail(error, "Graphviz could not lay out the graph");
        box->width = GD_bb(box->draft).UR.x - GD_bb(box->draft).LL.x;
        box->height = GD_bb(box->draft).UR.y - GD_bb(box->draft).LL.y;
    } else if (box->kind == BOX_FLOW) {
        measure_flow(box);
    } else {
        measure_columns(box, box->kind == BOX_ROW ? -1 : INFINITY);
        if (is_too_wide(box)) measure_columns(box, INFINITY);
    }
    box->width += 2 * number_attribute(box->frame, "inset");
    box->height += 2 * number_attribute(box->frame, "inset");
    return true;
}

/* ---- Copying a panel's layout ---- */

static Phrase point_text(pointf point, pointf shift) {
    return phrase("%.2f,%.2f", point.x + shift.x, point.y + shift.y);
}

static void set_bounds(Agraph_t *graph, boxf bounds, pointf shift) {
    set_attribute(graph, "bb",
                  phrase("%s,%s", point_text(bounds.LL, shift).text, point_text(bounds.UR, shift).text).text);
}

static void copy_label(void *final, const textlabel_t *label, pointf shift) {
    if (label) set_attribute(final, "lp", point_text(label->pos, shift).text);
}

static void copy_edge(Agedge_t *draft, Agedge_t *final, pointf shift) {
    Text path = {0};
    for (size_t i = 0; ED_spl(draft) && i < (size_t)ED_spl(draft)->size; i++) {
        const bezier *curve = &ED_spl(draft)->list[i];
        if (i) text_add(&path, ";");
        if (curve->sflag) text_format(&path, "s,%s ", point_text(curve->sp, shift).text);
        if (curve->eflag) text_format(&path, "e,%s ", point_text(curve->ep, shift).text);
        for (size_t k = 0; k < (size_t)curve->size; k++)
            text_format(&path, "%s%s", k ? " " : "", point_text(curve->list[k], shift).text);
    }
    set_attribute(final, "pos", text_string(&path));
    text_free(&path);
    copy_label(final, ED_label(draft), shift);
}

static void copy_part(Twin part, pointf shift) {
    if (agobjkind(part.draft) == AGNODE) {
        set_attribute(part.final, "pos", point_text(ND_coord((Agnode_t *)part.draft), shift).text);
    } else if (agobjkind(part.draft) != AGRAPH) {
        copy_edge(part.draft, part.final, shift);
    } else if (agnnodes(part.draft)) {
        set_bounds(part.final, GD_bb((Agraph_t *)part.draft), shift);
        copy_label(part.final, GD_label((Agraph_t *)part.draft), shift);
    }
}

/* ---- Placing ---- */

static void place(Box *box, Area area);

/* Columns share what width is to spare, and in a row or a flow the last box of each takes the height that is left. */
static void place_columns(Box *box, Area inside, double spare) {
    double gap = number_attribute(box->frame, "gap"), left = inside.left;
    size_t columns = 0;
    for (size_t first = 0; first < box->children.count; first = column_from(box, first, box->column_height).end)
        columns++;
    for (size_t first = 0; first < box->children.count;) {
        Column column = column_from(box, first, box->column_height);
        Area area = {left, inside.top, column.width + spare / (double)columns, 0};
        for (; first < column.end; first++) {
            Box *child = box->children.items[first];
            bool stretches = box->kind != BOX_COLUMN && first + 1 == column.end;
            area.height = stretches ? area.top - (inside.top - inside.height) : child->height;
            place(child, area);
            area.top -= area.height + gap;
        }
        left += area.width + gap;
    }
}

static void place(Box *box, Area area) {
    double inset = number_attribute(box->frame, "inset");
    const char *align = agget(box->frame, "align");
    double spare = align && !strcmp(align, "left") ? 0 : area.width - box->width;
    Area inside = {area.left + inset, area.top - inset, area.width - 2 * inset, area.height - 2 * inset};
    set_bounds(box->frame, (boxf){{area.left, area.top - area.height}, {area.left + area.width, area.top}},
               (pointf){0});
    if (box->kind != BOX_PANEL) {
        place_columns(box, inside, spare);
        return;
    }
    pointf shift = {inside.left + spare / 2 - GD_bb(box->draft).LL.x, inside.top - GD_bb(box->draft).UR.y};
    for (size_t i = 0; i < box->parts.count; i++) copy_part(box->parts.items[i], shift);
}

bool sheet_arrange(GVC_t *context, Box *root, Error *error) {
    if (!measure(context, root, error)) return false;
    place(root, (Area){0, root->height, root->width, root->height});
    return true;
}
