#include "cluster/sentinel.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    ASK_EVERY_MS = 1000
};

static void on_failure(void *owner, const char *cause)
{
    struct sentinels *sentinels = owner;

    fail(&sentinels->trouble, "the Sentinel at %s: %s",
         address_format(&sentinels->servers[sentinels->current]).text, cause);
    sentinels->answered = false;
    sentinels->asked_ms = MIN(sentinels->asked_ms, clock_ms() - ASK_EVERY_MS);
}

static void on_answer(void *context, const redisReply *reply, uint64_t tag UNUSED)
{
    struct sentinels *sentinels = context;
    struct address master;
    char ip[HOST_NAME_SIZE];
    uint64_t port;

    if (!reply)
        return;
    if (!text_to_number(reply_string_at(reply, 1), UINT16_MAX, &port) || port == 0) {
        on_failure(sentinels, "it knows no master of that name");
    } else if (!bytes_to_string(reply_string_at(reply, 0), ip, sizeof ip) ||
               !ip_parse(ip, &master.ip)) {
        on_failure(sentinels, "it gives a name for an address: turn its announce-hostnames off");
    } else {
        master.port = (uint16_t)port;
        sentinels->master = master;
        sentinels->answered = true;
    }
}

/* A Sentinel may have no password though its master has. */
static bool turn_to_next(struct sentinels *sentinels)
{
    line_close(&sentinels->line);
    sentinels->line =
        (struct line){.on_failure = on_failure, .owner = sentinels, .login_may_fail = true};
    sentinels->current = (sentinels->current + 1) % sentinels->url->count;
    return line_open(&sentinels->line, sentinels->loop, &sentinels->servers[sentinels->current],
                     sentinels->login);
}

void sentinels_poll(struct sentinels *sentinels)
{
    if (sentinels->asked_ms != 0 && clock_ms() - sentinels->asked_ms < ASK_EVERY_MS)
        return;
    sentinels->asked_ms = clock_ms();
    if (!sentinels->answered && !turn_to_next(sentinels))
        return;
    sentinels->answered = false;
    line_send(&sentinels->line, (struct recipient){on_answer, .context = sentinels},
              "SENTINEL get-master-addr-by-name %s", sentinels->url->master);
}

void sentinels_close(struct sentinels *sentinels)
{
    line_close(&sentinels->line);
}
