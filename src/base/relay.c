#include "base/relay.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

typedef struct {
    char byte;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
} Packet;

static void packet_init(Packet *packet) {
    *packet = (Packet){.part = {&packet->byte, 1}};
    packet->header = (struct msghdr){.msg_iov = &packet->part,
                                     .msg_iovlen = 1,
                                     .msg_control = packet->control,
                                     .msg_controllen = sizeof packet->control};
}

bool relay_send(int relay, int connection) {
    Packet packet;
    packet_init(&packet);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&packet.header);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &connection, sizeof connection);
    return sendmsg(relay, &packet.header, MSG_NOSIGNAL) > 0;
}

int relay_receive(int relay) {
    Packet packet;
    ssize_t size;
    do {
        packet_init(&packet);
        size = recvmsg(relay, &packet.header, MSG_CMSG_CLOEXEC);
    } while (size < 0 && errno == EINTR);
    const struct cmsghdr *rights = size > 0 ? CMSG_FIRSTHDR(&packet.header) : NULL;
    int connection = -1;
    if (rights) memcpy(&connection, CMSG_DATA(rights), sizeof connection);
    return connection;
}
