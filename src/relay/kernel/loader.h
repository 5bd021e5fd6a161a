/* Puts the program into the kernel. This is the only part that needs privileges. */
#pragma once

#include "relay/kernel/shared.h"
#include "relay/relay.h"

struct attachment {
    struct kernel_setup setup;
    struct kernel_memory *memory;
    int link; /* the program runs until the last copy of this descriptor is closed */
};

/* Call loader_detach() even if it fails. */
bool loader_attach(struct attachment *attachment, const char *interface,
                   const struct relay_config *config, struct error *error);
void loader_detach(struct attachment *attachment);
