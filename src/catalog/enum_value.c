/* Parses values that must be one of a fixed list of words, including Booleans. */
#include "enum_value.h"

#include <strings.h>

static int find_word(const char *const *words, size_t capacity, const char *text)
{
    for (size_t i = 0; i < capacity && words[i]; i++) {
        if (strcasecmp(words[i], text) == 0)
            return (int)i;
    }
    return -1;
}

static void hint_allowed_words(const EnumValues *choices, Error *err)
{
    Buf list = { 0 };
    for (size_t i = 0; i < COUNT_OF(choices->words) && choices->words[i]; i++) {
        bool last = i + 1 == COUNT_OF(choices->words) || !choices->words[i + 1];
        if (i > 0)
            buf_put_str(&list, last ? " or " : ", ");
        buf_printf(&list, "\"%s\"", choices->words[i]);
    }
    error_hint(err, "Use %s.", buf_str(&list));
    buf_free(&list);
}

bool enum_value_parse(const EnumValues *choices, const char *name, const char *text, int *index,
                      Error *err)
{
    *index = find_word(choices->words, COUNT_OF(choices->words), text);
    if (*index >= 0)
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid value \"%.80s\" for %s", text, name);
    hint_allowed_words(choices, err);
    return false;
}

bool boolean_parse(const char *name, const char *text, bool *value, Error *err)
{
    static const char *const words[] = { "false", "true", "off", "on", "no",
                                         "yes",   "f",    "t",   "0",  "1" };
    int index = find_word(words, COUNT_OF(words), text);
    if (index < 0) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid value \"%.80s\" for %s", text, name);
        error_hint(err, "Use true or false.");
        return false;
    }
    *value = index % 2;
    return true;
}
