#include "tools/bench/errands.h"

#include <sched.h>
#include <stdlib.h>

#include "base/thread.h"
#include "tools/bench/fetch.h"

struct runner {
    struct errands *errands;
    enum errand errand;
    struct line line;
    pthread_t thread;
    bool started, failed;
    uint64_t done, bytes;
    struct error error;
};

struct errands {
    const struct plan *plan;
    SSL_CTX *tls;
    atomic_bool stopping;
    uint32_t count;
    struct runner runners[];
};

static bool arrive(struct runner *runner)
{
    const struct plan *plan = runner->errands->plan;
    bool secure = runner->errand == ERRAND_HANDSHAKE;
    struct line *line = &runner->line;
    struct packet reply;

    if (!line_open(line, plan, secure ? plan->tls_port : plan->port,
                   (uint32_t)(runner - runner->errands->runners),
                   secure ? runner->errands->tls : NULL, &runner->error))
        return false;
    return plan->via == VIA_HTTP ||
           (line_send_login(line, &runner->error) &&
            line_await(line, plan->via == VIA_PROTOCOL_2 ? PACKET_WELCOME : PACKET_LOGIN_OK, &reply,
                       &runner->error));
}

static void run_once(struct runner *runner)
{
    bool done = runner->line.fd >= 0 || arrive(runner);

    if (runner->errand == ERRAND_DOWNLOAD)
        done = done && fetch_resource(&runner->line, &runner->bytes, &runner->error);
    else
        line_close(&runner->line);
    runner->done += done;
    runner->failed = !done;
}

static void *run(void *argument)
{
    struct runner *runner = argument;

    while (!runner->failed && !atomic_load(&runner->errands->stopping))
        run_once(runner);
    return NULL;
}

/* Best effort: the way back from SCHED_IDLE takes a privilege. */
static void set_policy(const struct runner *runner, int policy)
{
    if (runner->started && runner->errands->plan->scenario == SCENARIO_STORM)
        pthread_setschedparam(runner->thread, policy, &(struct sched_param){0});
}

static bool add_runners(struct errands *errands, enum errand errand)
{
    for (uint32_t i = 0; i < errands->plan->clients; i++) {
        struct runner *runner = &errands->runners[errands->count++];

        *runner = (struct runner){.errands = errands, .errand = errand, .line = LINE_CLOSED};
        run_once(runner);
        if (runner->failed)
            return false;
    }
    return true;
}

static bool start_runners(struct errands *errands)
{
    for (struct runner *each = errands->runners; each < errands->runners + errands->count; each++) {
        each->started = thread_start(&each->thread, "errand", run, each);
        if (!each->started) {
            each->failed = true;
            return fail(&each->error, "cannot start a thread");
        }
        set_policy(each, SCHED_IDLE);
    }
    return true;
}

struct errands *errands_start(const struct plan *plan, struct error *error)
{
    bool storm = plan->scenario == SCENARIO_STORM;
    struct errands *errands =
        calloc(1, sizeof *errands + sizeof(struct runner) * ERRAND_COUNT * plan->clients);

    /* The certificate is not checked: that is the client's cost, and not the server's. */
    if (!errands || !(errands->tls = SSL_CTX_new(TLS_client_method()))) {
        free(errands);
        fail(error, "out of memory");
        return NULL;
    }
    errands->plan = plan;
    if ((!storm || add_runners(errands, ERRAND_LOGIN)) &&
        (!storm || !plan->tls_port || add_runners(errands, ERRAND_HANDSHAKE)) &&
        (!plan->resource || add_runners(errands, ERRAND_DOWNLOAD)) && start_runners(errands))
        return errands;
    errands_stop(errands, &(struct tally){0}, error);
    return NULL;
}

bool errands_stop(struct errands *errands, struct tally *tally, struct error *error)
{
    bool succeeded = true;

    for (uint32_t i = 0; i < errands->count; i++)
        set_policy(&errands->runners[i], SCHED_OTHER);
    atomic_store(&errands->stopping, true);
    for (struct runner *each = errands->runners; each < errands->runners + errands->count; each++) {
        if (each->started)
            pthread_join(each->thread, NULL);
        line_close(&each->line);
        tally->done[each->errand] += each->done;
        tally->bytes += each->bytes;
        if (each->failed)
            succeeded = fail(error, "%s", each->error.text);
    }
    SSL_CTX_free(errands->tls);
    free(errands);
    return succeeded;
}
