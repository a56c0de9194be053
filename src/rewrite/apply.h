/* One application of a rule to the match that a worklist has just offered. */
#pragma once

#include "rewrite/worklist.h"

typedef struct {
    Model *draft;
    /* A fork costs more than a small rewrite, so there is none while the rule has only added nodes and values. Whoever
     * edits otherwise sets this first. */
    Model *savepoint;
    const Origin *earlier_origin;
    Ids results;
    EditMark mark;
    VEC(Attr) annotations; /* of the matched nodes, for the new ones */
    VEC(Property) metadata;
} Application;

/* What is made from here on names the rule and the matched nodes. */
void application_begin(Application *application, Worklist *list, Name rule);
/* Takes one replacement for each result, 0 to keep it; or NULL if the rule has edited the draft itself. Gives NULL, or
 * the reason why it was undone instead. */
Name application_commit(Application *application, Worklist *list, const ValueId *replacements);

typedef enum { TEMPLATE_APPLIED, TEMPLATE_NO_CHANGE, TEMPLATE_UNFIT } TemplateOutcome;

/* Begins and commits in one, with the pattern's template. If that is unfit, the match is left for the builder. */
TemplateOutcome application_of_template(Application *application, Worklist *list, Name rule);
void application_undo(Application *application);
void application_free(Application *application);
