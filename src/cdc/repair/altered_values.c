/*
 * Keeps track of the columns of a keyless mirror whose values the connector alters.
 *
 * Such a row must stay as it was sent, or its update or delete would not find it. So the true value
 * cannot be stored, and the whole column is in doubt for as long as the upstream table has one.
 */
#include "cdc/mirror/mirror_internal.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/mirror_repair.h"
#include "freshet/types/row.h"

bool altered_values_are_known(const Mirror *mirror, size_t column)
{
    return suspects_has_column_doubt(&mirror->suspects, SUSPECT_ALTERED, column);
}

static void want_check(Mirror *mirror, size_t column)
{
    if (!mirror->suspects.accepted[column])
        mirror->lookups.checks[column] = CHECK_DUE;
}

void altered_values_enable(Mirror *mirror)
{
    const Schema *schema = &mirror->options.source->schema;
    mirror->lookups.checks = MEM_NEW(ValueCheck, schema->count);
    for (size_t column = 0; column < schema->count; column++) {
        if (type_may_be_inexact(schema->columns[column].type) ||
            altered_values_are_known(mirror, column))
            want_check(mirror, column);
    }
}

void altered_values_note_event(Mirror *mirror, const Event *event)
{
    if (!mirror->lookups.checks || event->database > DATABASE_POSTGRES)
        return;
    const Schema *schema = &mirror->options.source->schema;
    Bytes row = event->row;
    for (size_t column = 0; row.len && column < mirror->lookups.inexact_width; column++) {
        Type type = schema->columns[column].type;
        if (value_may_be_inexact(type, value_decode(type, &row)) &&
            !altered_values_are_known(mirror, column))
            want_check(mirror, column);
    }
    /* The last altered value may be gone. */
    for (size_t column = 0; event->op != EVENT_INSERT && column < schema->count; column++) {
        if (altered_values_are_known(mirror, column))
            want_check(mirror, column);
    }
}

bool altered_values_need_check(const Mirror *mirror, const bool *columns)
{
    for (size_t column = 0; mirror->lookups.checks && column < mirror->suspects.width; column++) {
        if (mirror->lookups.checks[column] != CHECK_DONE && (!columns || columns[column]))
            return true;
    }
    return false;
}

void altered_values_begin_check(Mirror *mirror)
{
    for (size_t column = 0; mirror->lookups.checks && column < mirror->suspects.width; column++) {
        if (mirror->lookups.checks[column] == CHECK_DUE)
            mirror->lookups.checks[column] = CHECK_RUNNING;
    }
}

void altered_values_end_check(Mirror *mirror, size_t column, bool has_any)
{
    if (mirror->lookups.checks[column] == CHECK_RUNNING)
        mirror->lookups.checks[column] = CHECK_DONE;
    if (has_any != altered_values_are_known(mirror, column))
        suspects_set_column_doubt(&mirror->suspects, SUSPECT_ALTERED, column, has_any);
}
