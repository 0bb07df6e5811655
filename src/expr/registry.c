/* The list of the families of functions. */
#include <ctype.h>

#include "build.h"
#include "family.h"

static const Family *const families[] = {
    &ids_family,        &cast_family,          &compare_family,      &date_trunc_family,
    &datetime_family,   &float_family,         &integer_family,      &interval_family,
    &like_family,       &numeric_family,       &text_family,         &json_family,
    &json_build_family, &jsonb_family,         &jsonb_edit_family,   &extract_family,
    &make_time_family,  &number_format_family, &number_parse_family, &time_format_family,
    &time_parse_family, &time_span_family,     &time_zone_family,    &array_family,
    &bitmap_family,     &concat_family,        &encode_family,       &math_family,
    &regex_family,      &string_family,
};

const Function *function_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (index < families[i]->count)
            return &families[i]->rows[index];
        index -= families[i]->count;
    }
    return NULL;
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
