#include <ftw.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#include "fuzz.h"

void broken(const char *promise, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, promise);
    abort();
}

/* Taking the input apart */

uint32_t take_choice(struct reader *input, size_t count)
{
    return (uint32_t)(read_number(input, 1) % count);
}

struct bytes take_piece(struct reader *input)
{
    struct bytes rest = input->rest;
    const uint8_t *end = memmem(rest.data, rest.size, PIECE_END, strlen(PIECE_END));
    struct bytes piece = read_bytes(input, end ? (size_t)(end - rest.data) : rest.size);

    read_bytes(input, end ? strlen(PIECE_END) : 0);
    return piece;
}

uint8_t *copy_of(struct bytes bytes)
{
    uint8_t *copy = malloc(MAX(bytes.size, 1));

    REQUIRE(copy);
    return memcpy(copy, bytes.data, bytes.size);
}

char *string_of(struct bytes bytes)
{
    char *string = strndup((const char *)bytes.data, bytes.size);

    REQUIRE(string);
    return string;
}

struct invocation take_invocation(struct reader *input)
{
    struct invocation line = {1, {string_of(bytes_of("program"))}};

    while (input->rest.size > 0 && line.argc + 1 < (int)ARRAY_SIZE(line.argv))
        line.argv[line.argc++] = string_of(take_piece(input));
    return line;
}

void invocation_clear(struct invocation *line)
{
    while (line->argc > 0)
        free(line->argv[--line->argc]);
}

/* Files */

static char *scratch;
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                        struct FTW *place UNUSED)
{
    remove(path);
    return 0;
}

void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void remove_scratch_folder(void)
{
    if (getpid() == scratch_owner)
        remove_tree(scratch);
}

void enter_scratch_folder(void)
{
    const char *parent = getenv("TMPDIR");

    REQUIRE(asprintf(&scratch, "%s/imperium-fuzz-XXXXXX", parent ? parent : "/tmp") > 0);
    REQUIRE(mkdtemp(scratch) && chdir(scratch) == 0);
    scratch_owner = getpid();
    atexit(remove_scratch_folder);
}

void write_file(const char *path, struct bytes content)
{
    unlink(path); /* a file that is truncated would be flushed to the disk */

    FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(content.data, 1, content.size, file) == content.size);
    REQUIRE(fclose(file) == 0);
}

int descriptor_with(struct bytes content)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    REQUIRE(fd >= 0 && pwrite(fd, content.data, content.size, 0) == (ssize_t)content.size);
    return fd;
}

/* Promises */

static bool is_text(struct bytes text, bool has_lines)
{
    static locale_t unicode;
    mbstate_t state = {0};
    bool ok = true;

    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    REQUIRE(unicode);

    locale_t former = uselocale(unicode);
    while (ok && text.size > 0) {
        wchar_t c = 0;
        size_t size = mbrtowc(&c, (const char *)text.data, text.size, &state);

        ok = size <= text.size &&
             ((c >= ' ' && c < 0x7f) || (c >= 0xa0 && c <= 0x10ffff) || (c == '\n' && has_lines));
        text = bytes_after(text, ok ? size : 0);
    }
    uselocale(former);
    return ok;
}

bool is_plain(struct bytes text)
{
    return is_text(text, false);
}

bool is_plain_lines(struct bytes text)
{
    return is_text(text, true);
}

bool is_explained(const struct error *error)
{
    return error->text[0] && is_plain(bytes_of(error->text));
}

bool lies_within(struct bytes part, struct bytes whole)
{
    return part.size == 0 ||
           (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}
