/* A file that holds one decimal number. These calls block. */
#pragma once

#include "base/error.h"
#include "base/util.h"

/* A missing file leaves `number` alone. Bad content fails with "PATH must hold EXPECTED". */
bool number_file_read(const char *path, uint64_t max, const char *expected, uint64_t *number,
                      struct error *error);

/* Waits for the disk, and replaces a number even on one that is full. Fails with errno set. */
bool number_file_write(const char *path, uint64_t number);
