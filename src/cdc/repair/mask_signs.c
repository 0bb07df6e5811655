/*
 * Debezium masks text with asterisks, or with a hexadecimal digest that it cuts to the column's
 * length. A column looks masked if repairs would replace such text with text of another kind.
 *
 * Nothing pairs the keyless rows that would go with those that would come. So there, a column looks
 * masked if all the text that goes is of such a kind, and some text that comes is not.
 */
#include "freshet/cdc/mask_signs.h"

#include "freshet/base/memory.h"
#include "freshet/types/row.h"

/* Shorter text, or short text without a letter, is too often hexadecimal by chance. */
enum { CUT_DIGEST_DIGITS = 8, WHOLE_DIGEST_DIGITS = 32 };

typedef enum TextKind { TEXT_NONE, TEXT_PLAIN, TEXT_ASTERISKS, TEXT_DIGEST, TEXT_KINDS } TextKind;

typedef struct ColumnSigns {
    bool goes[TEXT_KINDS], comes[TEXT_KINDS];
    bool is_shortened;
} ColumnSigns;

struct MaskSigns {
    const Schema *schema;
    bool may_be_shortened;
    ColumnSigns *columns;
};

MaskSigns *mask_signs_new(const SourceDef *source, bool may_be_shortened)
{
    MaskSigns *signs = MEM_NEW(MaskSigns, 1);
    *signs = (MaskSigns){ &source->schema, may_be_shortened,
                          MEM_NEW(ColumnSigns, source->schema.count) };
    return signs;
}

void mask_signs_free(MaskSigns *signs)
{
    free(signs->columns);
    free(signs);
}

static bool has_only(Bytes text, const char *characters)
{
    for (size_t i = 0; i < text.len; i++) {
        if (!strchr(characters, text.data[i]))
            return false;
    }
    return true;
}

/* Takes a row's next value. `*text` gets no padding, and is empty unless the value is text. */
static TextKind take_text(Type type, Bytes *row, Bytes *text)
{
    Value value = value_decode(type, row);
    *text = (Bytes){ 0 };
    if (value.null || type_is_array(type.id) || !type_is_collatable(type.id))
        return TEXT_NONE;
    for (*text = value_bytes(value); text->len && text->data[text->len - 1] == ' ';)
        text->len--;
    if (text->len && has_only(*text, "*"))
        return TEXT_ASTERISKS;
    size_t least_digits = has_only(*text, "0123456789") ? WHOLE_DIGEST_DIGITS : CUT_DIGEST_DIGITS;
    return text->len >= least_digits && has_only(*text, "0123456789abcdef") ? TEXT_DIGEST
                                                                            : TEXT_PLAIN;
}

void mask_signs_add_update(MaskSigns *signs, Bytes stored_row, Bytes upstream_row)
{
    for (size_t i = 0; i < signs->schema->count; i++) {
        Bytes stored, upstream;
        TextKind old = take_text(signs->schema->columns[i].type, &stored_row, &stored);
        TextKind new = take_text(signs->schema->columns[i].type, &upstream_row, &upstream);
        ColumnSigns *column = &signs->columns[i];
        if (old == TEXT_NONE || new == TEXT_NONE)
            continue;
        if (old != TEXT_PLAIN && old != new)
            column->goes[old] = column->comes[new] = true;
        column->is_shortened |= stored.len < upstream.len && bytes_starts_with(upstream, stored);
    }
}

void mask_signs_add_copies(MaskSigns *signs, Bytes row, int64_t count)
{
    for (size_t i = 0; count && i < signs->schema->count; i++) {
        Bytes text;
        ColumnSigns *column = &signs->columns[i];
        TextKind kind = take_text(signs->schema->columns[i].type, &row, &text);
        if (text.len)
            (count < 0 ? column->goes : column->comes)[kind] = true;
    }
}

static const char *sign_of(const MaskSigns *signs, const ColumnSigns *column)
{
    const bool *goes = column->goes, *comes = column->comes;
    if (goes[TEXT_ASTERISKS] && !goes[TEXT_PLAIN] && (comes[TEXT_PLAIN] || comes[TEXT_DIGEST]))
        return "asterisks";
    if (goes[TEXT_DIGEST] && !goes[TEXT_PLAIN] && comes[TEXT_PLAIN])
        return "digests";
    return column->is_shortened && signs->may_be_shortened ? "shortened text" : NULL;
}

bool mask_signs_check(const MaskSigns *signs, Error *err)
{
    for (size_t i = 0; i < signs->schema->count; i++) {
        const char *sign = sign_of(signs, &signs->columns[i]);
        if (!sign)
            continue;
        error_fill(err, SQLSTATE_MASKED,
                   "column \"%s\" has %s in place of the upstream values, which a repair would "
                   "bring in; if the connector masks it, set the source's option reconcile = "
                   "\"off\"",
                   signs->schema->columns[i].name, sign);
        return false;
    }
    return true;
}
