/* The files below resources/ in the working directory, and nothing else. */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

#define RESOURCES_FOLDER "resources"

struct resource {
    int fd;
    struct stat status; /* as it was when opened */
};

/* Whether a name could be that of a resource at all. */
bool resource_name_is_valid(struct bytes name);

/* Opens a regular file by a valid name, or fails with errno set. */
bool resource_open(struct resource *resource, struct bytes name);
void resource_close(struct resource *resource);

/* Fails if the file has been cut short or written to since it was opened. */
bool resource_read(const struct resource *resource, uint64_t offset, void *out, size_t size);
