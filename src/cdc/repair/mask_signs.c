/*
 * Debezium masks text with asterisks, with a hexadecimal digest, or by cutting it to a length. It
 * does so in every event. So a column looks masked if repairs would replace most of the mirror's
 * values of such a kind with other text. A few such repairs are only missed updates.
 *
 * Nothing pairs the keyless rows that would go with those that would come. So there, it is enough
 * that most such values go, and that some text of another kind comes.
 */
#include "freshet/cdc/mask_signs.h"

#include "freshet/base/memory.h"
#include "freshet/types/row.h"
#include "freshet/types/utf8.h"

/* Shorter text, or short text without a letter, is too often hexadecimal by chance. */
enum { CUT_DIGEST_DIGITS = 8, WHOLE_DIGEST_DIGITS = 32 };

typedef enum TextKind { TEXT_NONE, TEXT_PLAIN, TEXT_ASTERISKS, TEXT_DIGEST, TEXT_KINDS } TextKind;

typedef struct ColumnSigns {
    int64_t mirrored[TEXT_KINDS]; /* how many values of each kind the mirror has */
    int64_t going[TEXT_KINDS];
    bool comes[TEXT_KINDS];
    size_t longest;        /* in characters */
    int64_t longest_count; /* of the mirror's values */
    int64_t lengthened;    /* of those */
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

/* `*text` gets no padding, and is empty unless the value is text. */
static TextKind kind_of(Type type, Value value, Bytes *text)
{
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

static TextKind take_text(Type type, Bytes *row, Bytes *text)
{
    return kind_of(type, value_decode(type, row), text);
}

static bool is_unmasking(TextKind stored, TextKind upstream)
{
    return stored > TEXT_PLAIN && upstream != TEXT_NONE && upstream != stored;
}

void mask_signs_add_mirrored(MaskSigns *signs, const Delta *rows)
{
    for (size_t i = 0; i < signs->schema->count; i++) {
        ColumnSigns *column = &signs->columns[i];
        Type type = signs->schema->columns[i].type;
        for (size_t row = 0; type_is_collatable(type.id) && row < rows->count; row++) {
            Bytes text;
            column->mirrored[kind_of(type, rows->columns[i][row], &text)] += rows->weights[row];
            size_t length = text.len < column->longest ? 0 : utf8_length(text);
            if (length > column->longest)
                column->longest_count = 0;
            column->longest = MAX(column->longest, length);
            column->longest_count += length == column->longest;
        }
    }
}

void mask_signs_add_update(MaskSigns *signs, Bytes stored_row, Bytes upstream_row)
{
    for (size_t i = 0; i < signs->schema->count; i++) {
        Bytes stored, upstream;
        TextKind old = take_text(signs->schema->columns[i].type, &stored_row, &stored);
        TextKind new = take_text(signs->schema->columns[i].type, &upstream_row, &upstream);
        ColumnSigns *column = &signs->columns[i];
        if (is_unmasking(old, new)) {
            column->going[old]++;
            column->comes[new] = true;
        }
        column->lengthened += old != TEXT_NONE && stored.len < upstream.len &&
                              bytes_starts_with(upstream, stored) &&
                              utf8_length(stored) == column->longest;
    }
}

void mask_signs_add_copies(MaskSigns *signs, Bytes row, int64_t count)
{
    for (size_t i = 0; count && i < signs->schema->count; i++) {
        Bytes text;
        ColumnSigns *column = &signs->columns[i];
        TextKind kind = take_text(signs->schema->columns[i].type, &row, &text);
        column->going[kind] += MAX(-count, 0);
        column->comes[kind] |= count > 0 && text.len;
    }
}

static bool is_most(int64_t part, int64_t whole)
{
    return 2 * part > whole;
}

static const char *sign_of(const MaskSigns *signs, const ColumnSigns *column)
{
    const bool *comes = column->comes;
    if (is_most(column->going[TEXT_ASTERISKS], column->mirrored[TEXT_ASTERISKS]) &&
        (comes[TEXT_PLAIN] || comes[TEXT_DIGEST]))
        return "asterisks";
    if (is_most(column->going[TEXT_DIGEST], column->mirrored[TEXT_DIGEST]) && comes[TEXT_PLAIN])
        return "digests";
    bool is_shortened =
        column->lengthened > 1 && is_most(column->lengthened, column->longest_count);
    return is_shortened && signs->may_be_shortened ? "shortened text" : NULL;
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

bool row_may_be_masked(const Schema *schema, Bytes stored_row, Bytes upstream_row)
{
    for (size_t i = 0; i < schema->count; i++) {
        Bytes ignored;
        TextKind stored = take_text(schema->columns[i].type, &stored_row, &ignored);
        if (is_unmasking(stored, take_text(schema->columns[i].type, &upstream_row, &ignored)))
            return true;
    }
    return false;
}
