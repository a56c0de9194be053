// The two streams of `govsh --serve`. A thread reads lines ahead, so that an interrupt is heard while a command runs.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct ChannelLine {
    struct ChannelLine *next;
    bool cancelled; // an interrupt came after it
    size_t size;
    char bytes[];
} ChannelLine;

// Takes over standard input and output. From then on the first is empty and the second is standard error, so nothing
// else in the process or its children can disturb the channel. Returns 0 or an errno.
int channel_open(void);

// Waits for a line, which is the caller's to free. NULL at the end of input, or if the interrupt flag is up.
ChannelLine *channel_read(void);

// Says that nothing may outlast the client. If govsh leads a session of its own, what its programs have left running is
// ended with it. Work that has not heard the interrupt after two seconds is given up, and this folder removed.
void channel_leave_nothing(const char *scratch_folder);

// From here on the client's leaving interrupts nothing, since all that is left is to tidy up.
void channel_finish(void);

// Writes these bytes and a newline. False if no one listens any more.
bool channel_write(const char *bytes, size_t size);
