#include "client/events.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

struct queued_event {
    struct queued_event *next;
    struct imperium_event event;
    _Alignas(max_align_t) char storage[]; /* the data, aligned for any use; the name; the text */
};

bool failure_set(struct failure *failure, enum imperium_error error, const char *format, ...)
{
    va_list arguments;

    *failure = (struct failure){.error = error};
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_safe(uint32_t character)
{
    return character != TEXT_INVALID && character >= ' ' && (character < 0x7f || character > 0x9f);
}

size_t events_clean_text(struct bytes text, char *out)
{
    size_t size = 0;

    while (text.size > 0) {
        struct bytes before = text;

        if (is_safe(text_take(&text))) {
            memmove(out + size, before.data, before.size - text.size);
            size += before.size - text.size;
        } else {
            out[size++] = '?';
        }
    }
    out[size] = '\0';
    return size;
}

static void fill(struct queued_event *queued, const struct notice *notice, struct bytes text)
{
    char *name_copy = queued->storage + notice->data.size + 1;
    char *text_copy = name_copy + events_clean_text(notice->name, name_copy) + 1;

    bytes_to_string(notice->data, queued->storage, notice->data.size + 1);
    if (notice->path)
        bytes_to_string(text, text_copy, text.size + 1);
    else
        events_clean_text(text, text_copy);
    queued->next = NULL;
    queued->event = (struct imperium_event){
        .type = (int32_t)notice->type,
        .error = notice->error,
        .code = notice->code,
        .game = notice->game,
        .scenario = notice->scenario,
        .number = notice->number,
        .done = notice->done,
        .total = notice->total,
        .name = name_copy,
        .text = text_copy,
        .data = (const uint8_t *)queued->storage,
        .size = (uint32_t)notice->data.size,
    };
}

void events_add(struct events *events, const struct notice *notice)
{
    struct bytes text = notice->path ? bytes_of(notice->path) : notice->text;
    size_t storage = notice->data.size + 1 + notice->name.size + 1 + text.size + 1;
    struct queued_event *queued = events->starved ? NULL : malloc(sizeof *queued + storage);

    if (!queued) {
        events->starved = true;
        return;
    }
    fill(queued, notice, text);
    *(events->first ? &events->last->next : &events->first) = queued;
    events->last = queued;
    events->count++;
}

const struct imperium_event *events_take(struct events *events)
{
    free(events->taken);
    events->taken = events->first;
    if (!events->taken)
        return NULL;
    events->first = events->taken->next;
    events->count--;
    return &events->taken->event;
}

void events_clear(struct events *events)
{
    while (events_take(events))
        continue;
}
