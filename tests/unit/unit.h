/* What every unit test needs. TEST(suite, name) { ... } defines a test and registers it. */
#pragma once

#include <check.h>
#undef fail /* an old name of check's, and a function of ours */

#include "base/textfile.h"

void unit_register(const char *suite, const TTest *test);

#define TEST(suite, name)                                                                          \
    static void suite##_##name(int iteration UNUSED);                                              \
    __attribute__((constructor)) static void register_##suite##_##name(void)                       \
    {                                                                                              \
        static const TTest test = {#name, suite##_##name, __FILE__, __LINE__};                     \
        unit_register(#suite, &test);                                                              \
    }                                                                                              \
    static void suite##_##name(int iteration UNUSED)

/* A string literal, NUL bytes included. */
#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

#define assert_bytes(actual, literal) ck_assert(bytes_equal(actual, BYTES(literal)))
#define assert_holds(text, part)                                                                   \
    ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* A descriptor that reads as `content`. */
int unit_file(struct bytes content);
struct textfile unit_textfile(struct bytes content);
