/*
 * Getting a connection. The first login tries each of the host's addresses once. Resuming goes
 * round them, ever more slowly, until the grace period is over.
 */
#include <netdb.h>

#include "client/internal.h"

/* When resuming */
enum {
    FIRST_PAUSE_MS = 20,
    LONGEST_PAUSE_MS = 2000,
    DIAL_MS = 2500, /* a fresh SYN does better than the kernel's third */
    LOGIN_MS = 5000
};

static bool is_resuming(const struct imperium *client)
{
    return client->session.state == SESSION_RESUMING;
}

static bool resolve(struct dialer *dialer, const char *host, uint16_t port, struct failure *failure)
{
    struct addrinfo *found;
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

    if (error)
        return failure_set(failure, IMPERIUM_E_DNS, "cannot find %s: %s", host,
                           gai_strerror(error));
    for (struct addrinfo *one = found; one && dialer->count < MAX_ADDRESSES; one = one->ai_next) {
        union socket_address address = {0};

        memcpy(&address, one->ai_addr, MIN(one->ai_addrlen, sizeof address));
        dialer->addresses[dialer->count] = address_from_socket(&address);
        dialer->addresses[dialer->count++].port = port;
    }
    freeaddrinfo(found);
    return true;
}

bool dialer_start(struct imperium *client, const char *host, uint16_t port, struct failure *failure)
{
    const struct settings *settings = &client->settings;
    const char *name = settings->tls_name ? settings->tls_name : host;

    if ((settings->tls || settings->ca_file || settings->tls_name) &&
        !channel_secure(&client->channel, settings->ca_file, name, failure))
        return false;
    if (!resolve(&client->dialer, host, port, failure))
        return false;
    client->dialer.give_up_at = now_ms() + settings->timeout_ms;
    return true;
}

/* Its second half is as good as random, so that a crowd that was cut off does not return as one. */
static uint64_t pause_ms(uint32_t failures)
{
    uint64_t pause = MIN((uint64_t)FIRST_PAUSE_MS << MIN(failures, 16), LONGEST_PAUSE_MS);

    return pause / 2 + clock_us() % (pause / 2);
}

void dialer_restart(struct imperium *client, uint32_t limit_ms)
{
    channel_shut(&client->channel);
    client->dialer.failures = 0;
    client->dialer.due = now_ms() + pause_ms(0);
    client->dialer.give_up_at = now_ms() + limit_ms;
}

void dialer_retry(struct imperium *client, const struct failure *failure)
{
    struct dialer *dialer = &client->dialer;
    uint64_t now = now_ms();
    struct failure lost;

    channel_shut(&client->channel);
    dialer->failures++;
    dialer->current = (dialer->current + 1) % dialer->count;
    if (!is_resuming(client)) {
        dialer->due = now;
        if (failure->error != IMPERIUM_E_CONNECT || dialer->failures == dialer->count)
            session_end(client, failure);
    } else if (now < dialer->give_up_at) {
        uint64_t due = now + pause_ms(dialer->failures);
        dialer->due = MIN(due, dialer->give_up_at);
    } else {
        failure_set(&lost, IMPERIUM_E_LOST, "could not resume in time: %s", failure->text);
        session_end(client, &lost);
    }
}

/* At the first login, the addresses that are left share the time that is left. */
static uint64_t dial_deadline(const struct imperium *client)
{
    const struct dialer *dialer = &client->dialer;
    uint64_t now = now_ms();
    uint64_t left = MAX(dialer->give_up_at, now) - now;

    return now + (is_resuming(client) ? DIAL_MS : left / (dialer->count - dialer->failures));
}

static bool is_in_time(const struct imperium *client, struct failure *failure)
{
    const struct channel *channel = &client->channel;
    struct address_text peer = address_format(&channel->peer);

    if (now_ms() < client->dialer.due)
        return true;
    if (channel->stage == STAGE_DIALING)
        return failure_set(failure, IMPERIUM_E_CONNECT, "cannot connect to %s: no answer",
                           peer.text);
    if (channel->stage == STAGE_SECURING)
        return failure_set(failure, IMPERIUM_E_TLS, "%s did not answer the TLS handshake",
                           peer.text);
    return failure_set(failure, IMPERIUM_E_TIMEOUT, "%s did not answer the login", peer.text);
}

static bool advance(struct imperium *client, struct failure *failure)
{
    struct dialer *dialer = &client->dialer;
    struct channel *channel = &client->channel;

    if (channel->stage == STAGE_SHUT) {
        dialer->due = dial_deadline(client);
        if (!channel_dial(channel, &dialer->addresses[dialer->current], failure))
            return false;
    }

    enum channel_stage before = channel->stage;
    if (!channel_advance(channel, failure))
        return false;
    if (before == STAGE_DIALING && channel->stage != before)
        dialer->due = is_resuming(client) ? now_ms() + LOGIN_MS : dialer->give_up_at;
    if (before != STAGE_OPEN && channel->stage == STAGE_OPEN)
        session_log_in(client);
    return is_in_time(client, failure);
}

void dialer_work(struct imperium *client)
{
    struct failure failure;
    bool is_pausing = client->channel.stage == STAGE_SHUT && now_ms() < client->dialer.due;

    if (!is_pausing && !advance(client, &failure))
        dialer_retry(client, &failure);
}
