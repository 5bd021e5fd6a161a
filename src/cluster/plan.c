/* Addresses, and the slot that this node had last time. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "cluster/internal.h"
#include "store/number_file.h"

/* IPv4 comes first, as that is what a server listens on unless it is told otherwise. */
static bool resolve(const char *setting, const char *host, struct in6_addr *ip, struct error *error)
{
    struct addrinfo *found;
    int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

    if (failure)
        return fail(error, "%s: cannot find %s: %s", setting, text_quote(bytes_of(host)).text,
                    gai_strerror(failure));

    const struct addrinfo *best = found;
    while (best->ai_next && best->ai_family != AF_INET)
        best = best->ai_next;
    if (best->ai_family != AF_INET)
        best = found;

    union socket_address address = {0};
    memcpy(&address, best->ai_addr, MIN(best->ai_addrlen, sizeof address));
    *ip = address_from_socket(&address).ip;
    freeaddrinfo(found);
    return !ip_is_wildcard(ip) || fail(error, "%s: nobody can connect to %s", setting, host);
}

static bool read_slot(const char *path, uint8_t *slot, struct error *error)
{
    uint64_t number = NO_SLOT;
    char expected[80];

    snprintf(expected, sizeof expected,
             "a number below %d: delete it, and the node takes a new slot", CLUSTER_SLOTS);

    bool ok = number_file_read(path, CLUSTER_SLOTS - 1, expected, &number, error);
    *slot = (uint8_t)number;
    return ok;
}

bool cluster_plan(struct cluster_plan *plan, const struct cluster_settings *settings,
                  const char *slot_path, struct error *error)
{
    for (uint32_t i = 0; i < settings->url.count; i++) {
        plan->servers[i].port = settings->url.servers[i].port;
        if (!resolve("cluster", settings->url.servers[i].host, &plan->servers[i].ip, error))
            return false;
    }
    return resolve("public-host", settings->public_host, &plan->public_ip, error) &&
           read_slot(slot_path, &plan->slot, error);
}

struct slot_job {
    struct disk_job job;
    uint8_t slot;
};

static bool write_slot(struct disk_job *job)
{
    return number_file_write(SLOT_FILE, CONTAINER_OF(job, struct slot_job, job)->slot);
}

static void on_written(struct disk_job *job, int cause)
{
    if (cause != 0)
        log_warning("cannot write " SLOT_FILE ": %s; the next start takes a new slot",
                    strerror(cause));
    free(CONTAINER_OF(job, struct slot_job, job));
}

void slot_save(struct disk *disk, uint8_t slot)
{
    struct slot_job *save = malloc(sizeof *save);

    if (!save)
        return;
    *save = (struct slot_job){.job = {.work = write_slot, .done = on_written}, .slot = slot};
    disk_submit(disk, &save->job);
}
