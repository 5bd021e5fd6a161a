#include "tools/json_line.h"

#include <stdlib.h>
#include <string.h>

#define DELETE '\x7f' /* the one control character that jansson leaves as it is */

bool json_line_print(FILE *out, const json_t *value, size_t flags)
{
    char *text = json_dumps(value, flags | JSON_ENSURE_ASCII);
    const char *rest = text;

    if (!text)
        return false;
    for (const char *found; (found = strchr(rest, DELETE)); rest = found + 1)
        fprintf(out, "%.*s\\u007F", (int)(found - rest), rest);
    fprintf(out, "%s\n", rest);
    free(text);
    return true;
}
