/* What libFuzzer calls. FUZZ_TARGET names the target; without it, the program lists them. */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char **const *argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct target *chosen;

int LLVMFuzzerInitialize(const int *argc UNUSED, char **const *argv UNUSED)
{
    const char *name = getenv("FUZZ_TARGET");

    for (const struct target *target = targets; target->name; target++)
        if (!name)
            puts(target->name);
        else if (strcmp(target->name, name) == 0)
            chosen = target;
    if (name && !chosen)
        fprintf(stderr, "There is no fuzz target called %s\n", name);
    if (!chosen)
        exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    enter_scratch_folder();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen->run(&(struct reader){{data, size}, false});
    return 0;
}
