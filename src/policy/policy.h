/* The operator's rules about who may do what. The hub asks here before it changes anything. */
#pragma once

#include "policy/bans.h"
#include "policy/password.h"
#include "policy/wordlist.h"

/* Starts zeroed. */
struct policy {
    struct password password;
    struct wordlist *forbidden_words;
    struct bans bans;
    bool draining;
};

/* A change that somebody asks for. */
struct proposal {
    enum {
        PROPOSE_CONNECT,
        PROPOSE_LOGIN,
        PROPOSE_ANNOUNCE,
        PROPOSE_JOIN
    } kind;
    struct in6_addr ip;
    struct bytes name;     /* for a login */
    struct bytes password; /* for a login */
};

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_BANNED,
    VERDICT_DRAINING,
    VERDICT_WRONG_PASSWORD,
    VERDICT_FORBIDDEN_NAME,
};

enum verdict policy_check(const struct policy *policy, const struct proposal *proposal);

void policy_clear(struct policy *policy);
