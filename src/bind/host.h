// The Lua state that runs govsh: its libraries, its search path and its answer to Ctrl-C.
#pragma once

#include <stdbool.h>

// Returns the words that could replace line[start, end): a NULL-terminated array, with it and each word from malloc.
typedef char **(*Completer)(const char *line, int start, int end, void *context);

// What the prompt needs of a line editor. The program supplies it, so that this library does not link Readline.
typedef struct {
    // Returns a line from malloc, or NULL at the end of input and after Ctrl-C.
    char *(*read)(const char *prompt, Completer complete, void *context);
    // Loads earlier lines from a file, to which `remember` then appends.
    void (*open_history)(const char *path);
    void (*remember)(const char *line);
} LineEditor;

typedef struct {
    const char *version;
    const LineEditor *editor;
} Host;

// Where Lua's registry keeps the editor.
#define HOST_EDITOR_KEY "govsh.editor"

// Hands the command line to lua/govsh/shell/cli.lua, and returns the exit status.
int host_run(const Host *host, int argc, char **argv);
