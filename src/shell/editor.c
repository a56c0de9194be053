#include "shell/editor.h"

#include "base/interrupt.h"
#include "base/name.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

enum { HISTORY_LINES = 10000 };

/* Readline's callbacks take no context. */
static struct {
    Completer complete;
    void *context;
    char **words;
    size_t next_word;
    char *line;
    bool line_ended;
    Name history_path;
} editor;

static char *next_word(const char *text, int state) {
    (void)text;
    if (state == 0) editor.next_word = 0;
    return editor.words[editor.next_word++];
}

static char **complete_word(const char *text, int start, int end) {
    rl_attempted_completion_over = 1;
    rl_completion_suppress_append = 1; /* the completer knows whether a space belongs there */
    editor.words = editor.complete(rl_line_buffer, start, end, editor.context);
    char **matches = rl_completion_matches(text, next_word);
    free((void *)editor.words);
    return matches;
}

static void take_line(char *line) {
    editor.line = line;
    editor.line_ended = true;
    rl_callback_handler_remove();
}

static void configure(void) {
    /* Only the character set: a locale's decimal comma must not reach the numbers that govsh reads and writes. */
    setlocale(LC_CTYPE, "");
    rl_readline_name = "govsh";
    rl_attempted_completion_function = complete_word;
    rl_completer_word_break_characters = " \t\n\"'(),=;{}|<";
    rl_persistent_signal_handlers = 1;
    rl_change_environment = 0;
}

/* False when a signal came first. Ctrl-C is held back until the wait has begun, or it could slip in unseen. */
static bool wait_for_key(void) {
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigprocmask(SIG_BLOCK, &held, &before);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    bool ready = !rl_pending_signal() && !interrupted() && (ppoll(&input, 1, NULL, &before) > 0 || errno != EINTR);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ready;
}

static void abandon_line(void) {
    rl_callback_sigcleanup();
    rl_replace_line("", 1);
    rl_callback_handler_remove();
    rl_crlf();
}

static char *read_line(const char *prompt, Completer complete, void *context) {
    if (!editor.complete) configure();
    editor.complete = complete;
    editor.context = context;
    editor.line = NULL;
    editor.line_ended = false;
    rl_outstream = isatty(STDOUT_FILENO) ? stdout : stderr;
    rl_callback_handler_install(prompt, take_line);
    while (!editor.line_ended && !interrupted()) {
        if (wait_for_key()) rl_callback_read_char();
        rl_check_signals();
    }
    if (!editor.line_ended) abandon_line();
    return editor.line;
}

static void open_history(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return;
    close(file);
    editor.history_path = name_of(path);
    /* With a time before each entry, Readline reads an entry of several lines back as one. */
    history_comment_char = '#';
    history_write_timestamps = 1;
    read_history(path);
    if (history_length > 2 * HISTORY_LINES) history_truncate_file(path, HISTORY_LINES);
}

/* Each line is appended at once, so that shells side by side keep each other's, and a crash loses none. */
static void remember(const char *line) {
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (last && strcmp(last->line, line) == 0) return;
    add_history(line);
    if (editor.history_path) append_history(1, editor.history_path);
}

const LineEditor readline_editor = {read_line, open_history, remember};
