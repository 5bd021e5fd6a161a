#include "policy/policy.h"

enum verdict policy_check_login(const struct policy *policy, struct bytes name,
                                struct bytes password)
{
    if (!password_accepts(&policy->password, password))
        return VERDICT_WRONG_PASSWORD;
    if (wordlist_matches(policy->forbidden_words, name))
        return VERDICT_FORBIDDEN_NAME;
    return VERDICT_ALLOWED;
}

void policy_clear(struct policy *policy)
{
    wordlist_free(policy->forbidden_words);
    *policy = (struct policy){0};
}
