#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "unit.h"

enum {
    TIMEOUT_SECONDS = 120
}; /* only a hanging test takes this long */

static SRunner *runner;

/* Tests register file by file, so those of one suite come together. */
void unit_register(const char *suite_name, const TTest *test)
{
    static const char *current_name;
    static TCase *current;

    if (!runner)
        runner = srunner_create(NULL);
    if (!current_name || strcmp(current_name, suite_name) != 0) {
        Suite *suite = suite_create(suite_name);

        current_name = suite_name;
        current = tcase_create(suite_name);
        tcase_set_timeout(current, TIMEOUT_SECONDS);
        suite_add_tcase(suite, current);
        srunner_add_suite(runner, suite);
    }
    tcase_add_test(current, test);
}

int unit_file(struct bytes content)
{
    int fd = memfd_create("unit", 0);

    ck_assert(descriptor_write(fd, content));
    lseek(fd, 0, SEEK_SET);
    return fd;
}

struct textfile unit_textfile(struct bytes content)
{
    struct textfile file;
    struct error error;

    ck_assert_msg(textfile_read(&file, unit_file(content), "file", &error), "%s", error.text);
    return file;
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
