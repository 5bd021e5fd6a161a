/* What libFuzzer calls. FUZZ_TARGET names the target; without it, the program lists them. */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char **const *argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t capacity, unsigned seed);

static const struct fuzz_target *chosen;

int LLVMFuzzerInitialize(const int *argc UNUSED, char **const *argv UNUSED)
{
    const char *name = getenv("FUZZ_TARGET");

    for (const struct fuzz_target *target = targets; target->name; target++)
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

/* From the start of some piece to the end. */
static struct bytes any_tail(struct bytes input, unsigned *seed)
{
    struct reader reader = {bytes_after(input, (size_t)rand_r(seed) % (input.size + 1)), false};

    take_piece(&reader);
    return reader.rest;
}

/* Puts a whole piece of another input between two of this one's, as byte edits seldom would. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t capacity, unsigned seed)
{
    struct bytes tail = any_tail((struct bytes){data, size}, &seed);
    struct reader donor = {any_tail((struct bytes){other, other_size}, &seed), false};
    struct writer writer = {.capacity = capacity};

    writer.out = out;
    write_bytes(&writer, (struct bytes){data, size - tail.size});
    write_bytes(&writer, bytes_of(tail.size == 0 ? PIECE_END : ""));
    write_bytes(&writer, take_piece(&donor));
    write_bytes(&writer, bytes_of(tail.size > 0 ? PIECE_END : ""));
    write_bytes(&writer, tail);
    return writer.size <= capacity ? writer.size : 0;
}
