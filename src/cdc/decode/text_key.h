/*
 * Rewrites as a JSON object a Kafka key that is no record of fields:
 *
 *   Struct{id=1,city=Oslo}                  StringConverter
 *   1   "Oslo"   Oslo   {"payload":1,...}   ExtractField, with any converter
 *
 * Struct text has no escapes, and a bare value does not say which column it is of. So the result is
 * only a guess, which the caller compares with the events' rows.
 */
#pragma once

#include "column_match.h"
#include "freshet/base/buf.h"

/*
 * Returns false if the key has none of those forms. A bare value is taken for the primary key, if
 * that is one column. Otherwise the object is empty.
 */
bool text_key_rewrite(const SourceDef *source, const ColumnMatcher *matcher, Bytes key, Buf *json);
