/* Lists the types whose values Debezium leaves out of events, or sends as null. */
#include "freshet/cdc/unsent.h"

#include "wire_internal.h"

static bool is_bit_string(TypeId id)
{
    return ELEMENT_OF(id) == TYPE_BIT || ELEMENT_OF(id) == TYPE_VARBIT;
}

bool unsent_may_be_absent(Type type)
{
    return type_is_carried(type.id) || type.id == ARRAY_OF(TYPE_MONEY) ||
           type.id == ARRAY_OF(TYPE_INTERVAL) ||
           (type_is_array(type.id) && is_bit_string(type.id)) || type_is_array_of_domain(type);
}

bool unsent_lacks_placeholder(Type type)
{
    if (type_is_array(type.id))
        return !type_is_standard(type);
    return is_bit_string(type.id) ||
           (type.id == TYPE_CARRIED && carried_form(type) >= CARRIED_GEOMETRY);
}

/* The connector sends null for an array of bits, for a streamed name, and for an empty varbit(1).
 */
static bool sends_null_for_values(Type type)
{
    return (type_is_array(type.id) && is_bit_string(type.id)) ||
           (type.id == TYPE_VARBIT && type.mod == 1) ||
           (type_is_carried(type.id) && strcmp(type_definition(type)->name, "name") == 0);
}

MissingValue unsent_explain_missing(const Column *column, bool is_absent, bool is_update)
{
    Type type = column->type;
    if (is_absent)
        return unsent_may_be_absent(type) ? MISSING_UNSENT : MISSING_AS_DECLARED;
    if (sends_null_for_values(type))
        return MISSING_UNSENT;
    if (column->nullable)
        return MISSING_AS_DECLARED;
    if (is_update && unsent_lacks_placeholder(type))
        return MISSING_UNCHANGED;
    return type_is_carried(type.id) ? MISSING_UNSENT : MISSING_AS_DECLARED;
}

const char *unsent_remedy(Type type)
{
    if (type.id == TYPE_VARBIT)
        return "Debezium sends a bit varying without its length, so its leading zeros are lost.";
    if (sends_null_for_values(type) || !(type_is_carried(type.id) || type_is_array_of_domain(type)))
        return "Debezium does not send the values of this type.";
    return "Set the connector's include.unknown.datatypes to true, and take a new snapshot. If the "
           "type is an enum or a domain, declare it with CREATE TYPE or CREATE DOMAIN.";
}
