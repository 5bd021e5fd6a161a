#include "policy/wordlist.h"

#include <locale.h>
#include <stdlib.h>
#include <wctype.h>

#include "base/text.h"

enum {
    MAX_CHARACTERS = 256,
    FOLDED_SIZE = MAX_CHARACTERS * UTF8_MAX + 1
};

/* Sorted, and no word starts with another. So one search finds the word that starts a text. */
struct wordlist {
    size_t count;
    char *words[];
};

static locale_t unicode;

void wordlist_prepare(void)
{
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static uint32_t fold_character(uint32_t character)
{
    return unicode ? towlower_l(towupper_l(character, unicode), unicode) : towlower(character);
}

/* False if the text is not UTF-8; `out` then holds what came before the fault. */
static bool fold(struct bytes text, char out[static FOLDED_SIZE])
{
    uint32_t character = 0;
    size_t size = 0;

    for (size_t count = 0; count < MAX_CHARACTERS && text.size > 0; count++) {
        character = text_take(&text);
        if (character == TEXT_INVALID)
            break;
        size += text_encode(fold_character(character), (uint8_t *)out + size);
    }
    out[size] = '\0';
    return character != TEXT_INVALID;
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int compare_start(const void *text, const void *entry)
{
    const char *word = *(char *const *)entry;

    return strncmp(text, word, strlen(word));
}

static void sort_and_thin(struct wordlist *list)
{
    size_t kept = 0;

    qsort(list->words, list->count, sizeof list->words[0], compare_words);
    for (size_t i = 0; i < list->count; i++)
        if (kept > 0 && compare_start(list->words[i], &list->words[kept - 1]) == 0)
            free(list->words[i]);
        else
            list->words[kept++] = list->words[i];
    list->count = kept;
}

static bool read_words(struct wordlist *list, struct textfile *file, const char *name,
                       struct error *error)
{
    char folded[FOLDED_SIZE];
    struct bytes line;

    while (textfile_next(file, &line)) {
        if (list->count == WORDLIST_MAX_WORDS)
            return fail(error, "%s has more than %d words", name, WORDLIST_MAX_WORDS);
        if (!fold(line, folded))
            return fail(error, "%s:%u: %s is not UTF-8: save the file as UTF-8", name,
                        file->line_number, text_quote(line).text);
        list->words[list->count] = strdup(folded);
        if (!list->words[list->count++])
            return fail_errno(error, "cannot read %s", name);
    }
    return true;
}

struct wordlist *wordlist_load(struct textfile *file, const char *name, struct error *error)
{
    size_t most = MIN(file->content.size / 2 + 1, WORDLIST_MAX_WORDS);
    struct wordlist *list = calloc(1, sizeof *list + most * sizeof list->words[0]);

    if (!list) {
        fail_errno(error, "cannot read %s", name);
    } else if (read_words(list, file, name, error)) {
        sort_and_thin(list);
        return list;
    }
    wordlist_free(list);
    return NULL;
}

void wordlist_free(struct wordlist *list)
{
    for (size_t i = 0; list && i < list->count; i++)
        free(list->words[i]);
    free(list);
}

bool wordlist_matches(const struct wordlist *list, struct bytes text)
{
    char folded[FOLDED_SIZE];

    if (!list)
        return false;
    fold(text, folded);
    for (const char *start = folded; *start; start++)
        if (bsearch(start, list->words, list->count, sizeof list->words[0], compare_start))
            return true;
    return false;
}
