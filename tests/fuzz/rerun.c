/*
 * Runs each fuzz target on its corpus, as a test of check's. CK_RUN_CASE=wire runs one, and a
 * failure names the input's line. corpus.py describes the file.
 */
#include <check.h>
#include <stdio.h>
#include <stdlib.h>

#undef fail /* ours is in base/error.h */

#include "fuzz.h"

static size_t unescape(char *line)
{
    size_t size = 0;

    for (const char *next = line; *next && *next != '\n'; size++)
        if (next[0] == '%' && next[1] && next[2]) {
            line[size] = (char)strtoul((char[]){next[1], next[2], '\0'}, NULL, 16);
            next += 3;
        } else {
            line[size] = *next++;
        }
    return size;
}

static void run_line(const struct fuzz_target *target, char *line)
{
    size_t size = unescape(line);
    uint8_t *input = copy_of((struct bytes){(const uint8_t *)line, size});

    target->run(&(struct reader){{input, size}, false});
    free(input);
}

START_TEST(corpus_breaks_no_promise)
{
    char path[PATH_MAX];
    char *line = NULL;
    size_t capacity;
    int inputs = 0;

    snprintf(path, sizeof path, CORPUS_FOLDER "/%s.txt", targets[_i].name);

    FILE *corpus = fopen(path, "re");
    ck_assert_msg(corpus, "cannot read %s", path);
    for (int number = 1; getline(&line, &capacity, corpus) > 0; number++)
        if (line[0] != '#' && line[0] != '\n') {
            _mark_point(path, number);
            run_line(&targets[_i], line);
            inputs++;
        }
    free(line);
    fclose(corpus);
    ck_assert_int_gt(inputs, 0);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("fuzz");

    for (int i = 0; targets[i].name; i++) {
        TCase *tcase = tcase_create(targets[i].name);

        tcase_set_timeout(tcase, 120);
        tcase_add_loop_test(tcase, corpus_breaks_no_promise, i, i + 1);
        suite_add_tcase(suite, tcase);
    }
    enter_scratch_folder();

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
