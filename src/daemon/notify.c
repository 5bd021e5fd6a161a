#include "daemon/notify.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "base/text.h"

/* A name that starts with @ is in the abstract namespace. */
static int connect_to(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));

    errno = ENAMETOOLONG;
    if (!bytes_to_string(bytes_of(name), address.sun_path, sizeof address.sun_path))
        return -1;
    if (name[0] == '@')
        address.sun_path[0] = '\0';

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0)
        return fd;
    descriptor_close(fd);
    return -1;
}

void notify_open(struct notify *notify)
{
    const char *name = getenv("NOTIFY_SOCKET");
    const char *watchdog = getenv("WATCHDOG_USEC");
    uint64_t us;

    *notify = (struct notify){.socket = name ? connect_to(name) : -1};
    if (name && notify->socket < 0)
        log_warning("cannot reach NOTIFY_SOCKET %s: %s", name, strerror(errno));
    if (watchdog && text_to_number(bytes_of(watchdog), UINT64_MAX, &us) && us > 0)
        notify->watchdog_ms = MAX(us / 1000 / 3, 1);
}

void notify_send(const struct notify *notify, const char *state)
{
    if (notify->socket >= 0)
        send(notify->socket, state, strlen(state), MSG_NOSIGNAL);
}

void notify_stopping(struct notify *notify)
{
    notify_send(notify, "STOPPING=1");
    descriptor_close(notify->socket);
    notify->socket = -1;
}
