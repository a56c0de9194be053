/* Which files hold models, and which files those models need for their external data. */
#pragma once

#include <sys/stat.h>

#include "base/name.h"
#include "base/vec.h"

typedef struct {
    Name model, model_file; /* its entry, and where that leads */
    Name data;              /* the entry that it names, which may be absent */
    dev_t device;
    ino_t inode; /* of the file that `data` leads to; 0 if there is none */
} Dependency;

/* Starts as {0}. */
typedef struct {
    VEC(Dependency) list;
    bool incomplete; /* something that may be a model could not be read */
} Dependencies;

/* Whether the file holds a model, whatever it is called. If so, adds what that needs. */
bool dependencies_of_file(Dependencies *found, Name entry);
/* Adds the needs of all models that can name a file in this folder: those in it, and the .onnx files above it. */
void dependencies_of_folder(Dependencies *found, Name folder);
void dependencies_free(Dependencies *found);

/* Whether it is the need of the model at that entry, under that name or through a link. */
bool dependency_is_of(const Dependency *dependency, Name model);
/* Whether it is for the file at that entry. `file` is what the entry leads to, or NULL. */
bool dependency_is_for(const Dependency *dependency, Name entry, const struct stat *file);
