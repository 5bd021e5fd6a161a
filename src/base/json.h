/* Any bytes in JSON, which holds only UTF-8. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* Text that is not UTF-8 goes through text_quote(). NULL when out of memory. */
static inline json_t *json_text(struct bytes text)
{
    json_t *string = json_stringn((const char *)text.data, text.size);

    return string ? string : json_string(text_quote(text).text);
}

/* Empty unless it is a string. */
static inline struct bytes json_bytes(const json_t *string)
{
    return (struct bytes){(const uint8_t *)json_string_value(string), json_string_length(string)};
}
