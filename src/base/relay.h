// How a request gets from govsh-view to govsh's mirror.
//
// The two share one socket of packets. For each request govsh-view makes a connection, writes the request into it, and
// sends its other end over that socket; the reply comes back on the connection. In the other direction, a packet says
// that there is a new mirror. Before all that, govsh-view sends its address, or RELAY_FAILURE and why it has none.
#pragma once

#include <stdbool.h>

enum { RELAY_FAILURE = '!', RELAY_LONGEST_GREETING = 256, RELAY_LONGEST_REQUEST = 64 << 10 };

bool relay_send(int relay, int connection);
// Waits for a connection. -1 once the other side has gone.
int relay_receive(int relay);
