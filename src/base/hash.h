/* uthash, set to survive running out of memory. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* After HASH_ADD: whether the item went in. */
#define HASH_ADDED(member, item) ((item)->member.tbl != NULL)
