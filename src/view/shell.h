// The server's side of base/relay.h. Any thread may call these.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

enum { SHELL_RELAY = STDOUT_FILENO };

// The lines of the reply, which are the caller's to free; NULL if there was none.
char *shell_ask(const char *request, size_t request_size, size_t *reply_size);

// The number of mirrors so far, once it is other than `seen` or some seconds have passed.
unsigned long shell_await_news(unsigned long seen);

// Counts the mirrors, until the shell has gone.
void shell_follow(void);
