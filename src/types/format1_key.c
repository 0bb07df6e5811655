/*
 * Converts keys of state format 1 to the present form.
 *
 * A key cannot be decoded into its value, but its end can be found (see stored.h). A key of text
 * under ICU ends with the text's own bytes, so the conversion only has to leave out ICU's sort key.
 */
#include "freshet/types/format1_key.h"

#include <stdio.h>
#include <unicode/ucol.h>

#include "freshet/types/collation.h"
#include "freshet/types/jsonb.h"
#include "stored.h"

enum { UUID_BYTES = 16, FLOAT_BYTES = 8, NUMERIC_NEGATIVE = 3, NUMERIC_POSITIVE = 5 };

bool format1_key_differs(Type type)
{
    return type.collation && type.collation->order_name;
}

void format1_collation_format(const Collation *collation, Buf *out)
{
    collation_format(collation, out);
    if (!format1_key_differs((Type){ .collation = collation }))
        return;
    char locale[ULOC_FULLNAME_CAPACITY], text[U_MAX_VERSION_STRING_LENGTH] = "";
    snprintf(locale, sizeof locale, "%.*s", (int)strcspn(collation->name, "."), collation->name);
    UErrorCode status = U_ZERO_ERROR;
    UCollator *collator =
        ucol_open(collation->icu_locale ? collation->icu_locale : locale, &status);
    if (U_SUCCESS(status)) {
        UVersionInfo version;
        ucol_getVersion(collator, version);
        u_versionToString(version, text);
        ucol_close(collator);
    }
    buf_printf(out, " /* version %s */", text);
}

static void skip_to_zero(Bytes *in)
{
    while (in->len && take_byte(in) != 0)
        continue;
}

static int64_t take_int(Bytes *in)
{
    uint8_t first = take_byte(in);
    return stored_finish_int(first, in);
}

/*
 * A negative number has all but its first byte inverted. That does not change the length of its
 * INT.
 */
static void skip_numeric(uint8_t first, Bytes *in)
{
    if (first != NUMERIC_NEGATIVE && first != NUMERIC_POSITIVE)
        return;
    take_int(in);
    while (in->len && (take_byte(in) & 1) == (first == NUMERIC_POSITIVE))
        continue;
}

static void skip_scalar(TypeId id, Bytes *in);

static void skip_jsonb(Bytes *in)
{
    int kind = take_byte(in) - 1;
    if (kind == JSONB_ARRAY || kind == JSONB_OBJECT) {
        for (int64_t count = take_int(in); count > 0; count--)
            skip_jsonb(in);
    } else if (kind >= 0) {
        skip_scalar(kind == JSONB_STRING   ? TYPE_TEXT
                    : kind == JSONB_NUMBER ? TYPE_NUMERIC
                                           : TYPE_BOOL,
                    in);
    }
}

static void skip_scalar(TypeId id, Bytes *in)
{
    uint8_t first = take_byte(in);
    ValueStorage storage = type_classes[id]->storage;
    if (first == STORED_NULL_LAST)
        return;
    if (storage == STORAGE_INT || storage == STORAGE_INTERVAL)
        stored_finish_int(first, in);
    else if (storage == STORAGE_NUMERIC)
        skip_numeric(first, in);
    else if (storage == STORAGE_FLOAT || id == TYPE_UUID)
        take_bytes(in, id == TYPE_UUID ? UUID_BYTES : FLOAT_BYTES);
    else if (id == TYPE_JSONB)
        skip_jsonb(in);
    else
        skip_to_zero(in);
    if (storage == STORAGE_INTERVAL)
        take_int(in);
}

void format1_key_convert(Type type, Bytes *in, Buf *out)
{
    const uint8_t *kept = in->data;
    if (!in->len || in->data[0] != STORED_PRESENT ||
        !(type_is_array(type.id) || format1_key_differs(type))) {
        skip_scalar(ELEMENT_OF(type.id), in);
    } else if (type_is_array(type.id)) {
        buf_put_byte(out, take_byte(in));
        while (in->len && in->data[0] != 0)
            format1_key_convert(type_element(type), in, out);
        kept = in->data;
        take_byte(in);
        for (int bounds = 2 * take_byte(in); bounds > 0; bounds--)
            take_int(in);
    } else {
        buf_put_byte(out, take_byte(in));
        skip_to_zero(in);
        kept = in->data;
        skip_to_zero(in);
    }
    buf_put(out, kept, (size_t)(in->data - kept));
}
