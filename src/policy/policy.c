#include "policy/policy.h"

#include "base/clock.h"

static enum refusal check_login(const struct policy *policy, const struct proposal *proposal)
{
    /* With tickets and no password, "any password" would let anybody be anybody. */
    bool tickets_only = policy->ticket_key.size > 0 && !policy->password.required;

    if (!proposal->has_ticket &&
        (tickets_only || !password_accepts(&policy->password, proposal->password)))
        return REFUSED_WRONG_PASSWORD;
    return wordlist_matches(policy->forbidden_words, proposal->name) ? REFUSED_INVALID_NAME
                                                                     : NOT_REFUSED;
}

enum refusal policy_check(const struct policy *policy, const struct proposal *proposal)
{
    if (proposal->kind == PROPOSE_CONNECT)
        return bans_cover(&policy->bans, &proposal->ip, clock_now().unix_time) ? REFUSED_BY_RULES
                                                                               : NOT_REFUSED;
    if (proposal->kind == PROPOSE_CHAT || proposal->kind == PROPOSE_RESOURCE)
        return NOT_REFUSED;
    if (policy->draining)
        return REFUSED_DRAINING;
    return proposal->kind == PROPOSE_LOGIN ? check_login(policy, proposal) : NOT_REFUSED;
}

void policy_clear(struct policy *policy)
{
    wordlist_free(policy->forbidden_words);
    bans_clear(&policy->bans);
    *policy = (struct policy){0};
}
