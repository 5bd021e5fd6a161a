/* The operator's rules about who may do what. The hub asks here before it changes anything. */
#pragma once

#include "base/refusal.h"
#include "policy/bans.h"
#include "policy/password.h"
#include "policy/ticket.h"
#include "policy/wordlist.h"

/* Starts zeroed. */
struct policy {
    struct password password;
    struct ticket_key ticket_key;
    struct wordlist *forbidden_words;
    struct bans bans;
    bool draining;
};

/* A change that somebody asks for. */
struct proposal {
    enum {
        PROPOSE_CONNECT,
        PROPOSE_LOGIN,
        PROPOSE_GAME
    } kind;
    struct in6_addr ip;

    /* For a login */
    struct bytes name;
    struct bytes password;
    bool has_ticket; /* one that ticket_verify() has taken */
};

enum refusal policy_check(const struct policy *policy, const struct proposal *proposal);

void policy_clear(struct policy *policy);
