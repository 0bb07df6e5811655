/* Lists the function families, which together are the registry of functions, and looks up casts. */
#include <ctype.h>

#include "expr/expr_internal.h"
#include "family.h"

/* The title is the heading in docs/functions.md, which several families may share. */
static const struct {
    const char *title;
    const FunctionFamily *family;
} families[] = {
    { "Casts", &cast_family },
    { "Comparison", &compare_family },
    { "Numbers", &integer_family },
    { "Numbers", &float_family },
    { "Numbers", &numeric_family },
    { "Mathematics", &math_family },
    { "Text", &text_family },
    { "Text", &concat_family },
    { "Text", &string_family },
    { "Text", &citext_family },
    { "Patterns", &like_family },
    { "Patterns", &regex_family },
    { "Bytes and hashes", &encode_family },
    { "Arithmetic on times", &datetime_family },
    { "Arithmetic on times", &interval_family },
    { "Arithmetic on times", &timetz_family },
    { "Dates and times", &extract_family },
    { "Dates and times", &date_trunc_family },
    { "Dates and times", &time_zone_family },
    { "Dates and times", &time_span_family },
    { "Dates and times", &make_time_family },
    { "Formatting", &time_format_family },
    { "Formatting", &time_parse_family },
    { "Formatting", &number_format_family },
    { "Formatting", &number_parse_family },
    { "Money", &money_family },
    { "Network addresses", &network_family },
    { "Bit strings", &bit_string_family },
    { "Arrays", &array_family },
    { "JSON", &json_family },
    { "JSON", &json_build_family },
    { "JSON", &jsonb_family },
    { "JSON", &jsonb_edit_family },
    { "Id encoding and bitmaps", &ids_family },
    { "Id encoding and bitmaps", &bitmap_family },
};

/*
 * Returns the index of the family that has row `*index`, and makes `*index` relative to that
 * family.
 */
static size_t family_of(size_t *index)
{
    size_t place = 0;
    for (; place < COUNT_OF(families) && *index >= families[place].family->count; place++)
        *index -= families[place].family->count;
    return place;
}

const Function *function_at(size_t index)
{
    size_t place = family_of(&index);
    return place < COUNT_OF(families) ? &families[place].family->rows[index] : NULL;
}

const char *function_title_at(size_t index)
{
    size_t place = family_of(&index);
    return place < COUNT_OF(families) ? families[place].title : NULL;
}

size_t function_arg_count(const Function *function)
{
    size_t count = 0;
    while (count < FUNCTION_MAX_ARGS && function->args[count] != TYPE_UNKNOWN)
        count++;
    return count;
}

bool function_is_operator(const Function *function)
{
    return !isalpha((unsigned char)function->name[0]);
}

const Function *cast_find(TypeId from, TypeId to)
{
    for (size_t i = 0; i < cast_family.count; i++) {
        const Function *cast = &cast_family.rows[i];
        if (cast->args[0] == from && cast->result == to)
            return cast;
    }
    if (type_is_array(from) && type_is_array(to))
        return cast_find(ELEMENT_OF(from), ELEMENT_OF(to)) ? &cast_elements : NULL;
    if (type_category(to) == CATEGORY_STRING)
        return &cast_to_text;
    if (type_category(from) == CATEGORY_STRING || from == TYPE_UNKNOWN)
        return &cast_from_text;
    return NULL;
}
