/*
 * Recognises the messages of producers that Freshet does not read, so that an error can name the
 * format, and so that a flat source does not take such a producer's delete for a row.
 */
#pragma once

#include "column_match.h"
#include "freshet/cdc/avro_frame.h"

/* Fails for a key or a value that is framed for AWS Glue's schema registry. */
bool unsupported_format_check_framing(Bytes bytes, Error *err);

/* If an unreadable message is in a known format, replaces `err` with an error that says so. */
void unsupported_format_explain(const Message *message, const AvroDatum *value,
                                const SourceDef *source, const ColumnMatcher *matcher, Error *err);

/* Names the known format in which a JSON value wraps its row ("a Canal message"); or NULL. */
const char *unsupported_format_name(Bytes json);

/* Whether a flat event with an undeclared field of this name needs unsupported_format_check_row. */
bool unsupported_format_needs_row_check(Bytes name);

/* Fails if the flat event is another producer's delete or envelope. It scans all of `value`. */
bool unsupported_format_check_row(const AvroDatum *value, const SourceDef *source,
                                  const ColumnMatcher *matcher, Error *err);
