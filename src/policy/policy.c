#include "policy/policy.h"

#include "base/clock.h"

enum verdict policy_check(const struct policy *policy, const struct proposal *proposal)
{
    if (proposal->kind == PROPOSE_CONNECT)
        return bans_cover(&policy->bans, &proposal->ip, clock_now().unix_time) ? VERDICT_BANNED
                                                                               : VERDICT_ALLOWED;
    if (policy->draining)
        return VERDICT_DRAINING;
    if (proposal->kind != PROPOSE_LOGIN)
        return VERDICT_ALLOWED;
    if (!password_accepts(&policy->password, proposal->password))
        return VERDICT_WRONG_PASSWORD;
    return wordlist_matches(policy->forbidden_words, proposal->name) ? VERDICT_FORBIDDEN_NAME
                                                                     : VERDICT_ALLOWED;
}

void policy_clear(struct policy *policy)
{
    wordlist_free(policy->forbidden_words);
    bans_clear(&policy->bans);
    *policy = (struct policy){0};
}
