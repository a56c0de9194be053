/* A sheet is what govsh-draw renders: panels, each a graph that `dot` lays out alone, set in rows and columns.
 *
 * It arrives as words that each end in NUL, so nothing needs quoting:
 *
 *     row | column | flow | panel ... end    a box; a flow is a column that wraps to keep the sheet compact
 *     cluster ... end                        in a panel
 *     node NAME, edge TAIL HEAD              in a panel or a cluster; a name is unique on the whole sheet
 *     set KEY VALUE, html KEY VALUE          a Graphviz attribute of what was begun last, at first the sheet
 *
 * A box also takes `gap` and `inset` in points, and `align` as "left". With `room`, in points, a flow keeps within that
 * width, and a row that would not becomes a column. The sheet itself is a column. */
#pragma once

#include <gvc.h>

/* Graphviz exports these, and so does base/memory.h. */
#undef MIN
#undef MAX

#include "base/vec.h"

typedef enum { BOX_COLUMN, BOX_ROW, BOX_FLOW, BOX_PANEL } BoxKind;

/* Each part of a panel exists twice: in the panel's own graph to be laid out, and on the sheet to be rendered. */
typedef struct {
    void *draft, *final;
} Twin;

typedef struct Box {
    BoxKind kind;
    Agraph_t *frame; /* its cluster on the sheet */
    VEC(struct Box *) children;
    Agraph_t *draft;
    VEC(Twin) parts;
    double width, height;
    double column_height; /* of a flow: where it wraps */
} Box;

/* The root's frame is the whole sheet. It is the caller's to free even after a failure. */
bool sheet_read(FILE *input, Box *root, Error *error);
/* Gives everything on the sheet its position. */
bool sheet_arrange(GVC_t *context, Box *root, Error *error);
/* For a sheet of nothing but panels: a JSON list with a list for each, of its size and then of its parts in the order
 * in which they came. A node has its centre, a cluster its corner and size, and an edge its Bézier points and its tip.
 */
void sheet_write_positions(FILE *output, const Box *root);
void box_free(GVC_t *context, Box *box);

void set_attribute(void *object, const char *key, const char *value);
double number_attribute(void *object, const char *key);
