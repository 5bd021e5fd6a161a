#include "tools/client/signals.h"

#include <signal.h>

static volatile sig_atomic_t caught;
static bool noticed;

static void on_signal(int number)
{
    caught = number;
}

void signals_catch(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    struct sigaction inherited;

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

bool signals_came(void)
{
    return caught != 0;
}

void signals_wait(struct pollfd *watches, size_t count, int32_t timeout_ms)
{
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    sigset_t all, usual;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &usual);
    if (!caught || noticed)
        ppoll(watches, count, timeout_ms < 0 ? NULL : &timeout, &usual);
    noticed = caught != 0;
    sigprocmask(SIG_SETMASK, &usual, NULL);
}

void signals_pass_on(void)
{
    if (caught)
        raise(caught);
}
