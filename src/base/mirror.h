// A mirror is a forked copy of govsh that answers the viewer. Whatever it does, and however long that takes, the shell
// is neither changed nor kept waiting; and it answers while the shell is busy. It ends with the shell.
#pragma once

#include <sys/types.h>

// Ends the mirror that there is, and forks another. As fork(), it gives 0 in the new one and -1 with errno on failure.
// Of all pipes, sockets and terminals the mirror has only `kept`, so that it holds no other program's stream open.
pid_t mirror_renew(int kept);
void mirror_end(void);

// In a mirror: forks one more for a long piece of work. It ends with the mirror.
pid_t mirror_branch(void);
