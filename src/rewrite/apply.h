/* One application of a rule to the match that a worklist has just offered. */
#pragma once

#include "rewrite/worklist.h"

typedef struct {
    Model *draft;
    Model *savepoint; /* NULL where nothing will be undone */
    EditMark mark;
    VEC(Attr) annotations; /* of the matched nodes, for the new ones */
    VEC(Property) metadata;
} Application;

/* What is made from here on names the rule and the matched nodes. */
void application_begin(Application *application, Worklist *list, Name rule, bool undoable);
/* Takes one replacement for each result, 0 to keep it; or NULL if the rule has edited the draft itself. Gives NULL, or
 * the reason why it was undone instead. */
Name application_commit(Application *application, Worklist *list, const ValueId *replacements);
void application_undo(Application *application);
void application_free(Application *application);
