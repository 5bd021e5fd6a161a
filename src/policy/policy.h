/* The operator's rules about who may do what. The hub asks here before it changes anything. */
#pragma once

#include "policy/password.h"
#include "policy/wordlist.h"

struct policy {
    struct password password;
    struct wordlist *forbidden_words;
};

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_WRONG_PASSWORD,
    VERDICT_FORBIDDEN_NAME,
};

enum verdict policy_check_login(const struct policy *policy, struct bytes name,
                                struct bytes password);

void policy_clear(struct policy *policy);
