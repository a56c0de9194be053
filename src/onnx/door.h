/* The one door for writing. Every file that govsh makes, replaces or removes for a user passes it, and it sees to this:
 * - Only a model replaces a model, and only a version of the open model replaces that.
 * - Nothing replaces what a model needs for its external data, nor a blob that a cache shares among snapshots.
 * - A new file is no more readable than the files that it replaces or comes from. */
#pragma once

#include "base/replace.h"
#include "onnx/dependents.h"

typedef enum {
    CONTENT_DOCUMENT, /* a script, a picture, a report, a table */
    CONTENT_PRIVATE,  /* the same in govsh's own folder, for the user's eyes alone */
    CONTENT_TENSORS,
    CONTENT_MODEL,
    CONTENT_OPEN_MODEL, /* a version of it */
} Content;

/* Says that this model is now the open one. What was written from earlier models no longer counts. */
void door_hold(const char *path);
/* Says that what is written from now on may come from this file of tensors, or this model and its data, too. */
void door_derive(const char *path, Content content);

/* Begins a file. End it with replace_end, also after a failure. */
bool door_open(Replacement *file, const char *path, Content content, Error *error);
/* Fails where door_open would, and changes nothing. */
bool door_check(const char *path, Content content, Error *error);
/* For a file that an earlier run left. A link is removed, and not what it leads to. */
bool door_remove(const char *path, Content content, Error *error);

/* Whether the path stands for the standard output, as /dev/stdout does. */
bool door_is_output(const char *path);
/* Keeps the standard output for the door alone. All else that is printed goes to standard error from then on. */
void door_reserve_output(void);

/* ---- For a model, which may be several files ---- */

typedef struct {
    Name path;   /* as the caller gave it */
    Name target; /* the entry to replace; NULL for a device or a pipe */
    bool breaks_link;
    Privacy privacy;
    Dependencies dependencies; /* of the models around it */
} Destination;

/* `has_data` says that external data will go beside it. Free the destination also after a failure. */
bool door_admit(Destination *destination, const char *path, Content content, bool has_data, Error *error);
void destination_free(Destination *destination);
bool door_begin(const Destination *destination, Replacement *file, Error *error);

typedef enum {
    DATA_FREE,  /* no model needs it */
    DATA_OWN,   /* only the model that is being replaced does */
    DATA_TAKEN, /* another one does or may, or it is no file to replace */
} DataUse;

/* These are for a name in the destination's folder, which must not be DATA_TAKEN to be written or removed. */
DataUse door_data_use(const Destination *destination, Name leaf);
bool door_begin_data(const Destination *destination, Name leaf, Replacement *file, Error *error);
void door_remove_data(const Destination *destination, Name leaf);
/* The path by which the user knows it. */
Name door_data_path(const Destination *destination, Name leaf);
