/*
 * Knows which values Debezium's PostgreSQL connector does not send, or sends only in part. Such a
 * value does not stop its source. The mirror marks it, and holds the tables that read its column.
 */
#pragma once

#include "freshet/types/value.h"

/* Whether events may have no field for a column of this type. */
bool unsent_may_be_absent(Type type);

/*
 * Whether a large value of this type that an update left alone comes as null, and not as the TOAST
 * placeholder. It answers only for bit strings, carried types, and arrays that are not standard.
 */
bool unsent_lacks_placeholder(Type type);

typedef enum MissingValue {
    MISSING_AS_DECLARED, /* it is a NULL or an error, as for any other type */
    MISSING_UNSENT,      /* the column may have a value upstream */
    MISSING_UNCHANGED    /* it stands for the TOAST placeholder */
} MissingValue;

/* Says what it means that an event has null for the column or, if `is_absent`, no field. */
MissingValue unsent_explain_missing(const Column *column, bool is_absent, bool is_update);

/*
 * A decoded value has this form if it is only the best guess that the event allows. The guess may
 * be NULL. Clear the form before the value is used.
 */
enum { FORM_GUESSED = UINT8_MAX - 1 };

#define WIRE_UNSENT ((Value){ .form = FORM_GUESSED, .null = true })

/* Returns, as a sentence, why a column of this type lacks values and how to have them sent. */
const char *unsent_remedy(Type type);
