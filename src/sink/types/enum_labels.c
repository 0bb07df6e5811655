/* Compares an enum's labels in the target with the declared ones. */
#include "named_type.h"

typedef struct LabelList {
    const char **items;
    size_t count;
} LabelList;

static size_t find_label(LabelList labels, const char *label)
{
    size_t i = 0;
    while (i < labels.count && strcmp(labels.items[i], label) != 0)
        i++;
    return i;
}

static size_t declared_position(const NamedType *type, const char *label)
{
    return enum_position(type, bytes_str(label));
}

static void rename_labels(Pg *pg, const NamedType *type, const char *name, LabelList present,
                          Buf *changes)
{
    for (size_t i = 0; i < type->rename_count; i++) {
        LabelRename rename = type->renames[i];
        size_t at = find_label(present, rename.from);
        if (at == present.count || find_label(present, rename.to) < present.count ||
            declared_position(type, rename.from) < type->label_count)
            continue;
        present.items[at] = rename.to;
        buf_printf(changes, "ALTER TYPE %s RENAME VALUE %s TO %s;", name,
                   pg_literal(pg, rename.from), pg_literal(pg, rename.to));
    }
}

static void add_labels(Pg *pg, const NamedType *type, const char *name, LabelList present,
                       Buf *changes)
{
    for (size_t i = 0; i < type->label_count; i++) {
        if (find_label(present, type->labels[i]) < present.count)
            continue;
        buf_printf(changes, "ALTER TYPE %s ADD VALUE %s", name, pg_literal(pg, type->labels[i]));
        if (i > 0)
            buf_printf(changes, " AFTER %s", pg_literal(pg, type->labels[i - 1]));
        else if (present.count)
            buf_printf(changes, " BEFORE %s", pg_literal(pg, present.items[0]));
        buf_put_byte(changes, ';');
    }
}

bool enum_labels_compare(Pg *pg, const NamedType *type, const char *name, EnumDifference *out,
                         Error *err)
{
    if (!PG_RUN(
            pg,
            "SELECT enumlabel FROM pg_enum WHERE enumtypid = $1::regtype ORDER BY enumsortorder",
            err, name))
        return false;
    LabelList present = { 0 };
    for (size_t i = 0; i < pg_rows(pg); i++)
        *ARENA_PUSH(&pg->arena, present.items, present.count) = pg_text(pg, i, "enumlabel");
    Buf changes = { 0 };
    rename_labels(pg, type, name, present, &changes);
    add_labels(pg, type, name, present, &changes);
    *out = (EnumDifference){ .changes = arena_string(&pg->arena, buf_bytes(&changes)) };
    buf_free(&changes);

    for (size_t i = 0, reached = 0; i < present.count; i++) {
        size_t position = declared_position(type, present.items[i]);
        if (position == type->label_count) {
            out->has_more = true;
        } else {
            out->is_reordered |= position < reached;
            reached = position;
        }
    }
    return true;
}

const char *enum_labels_sql(Pg *pg, const NamedType *type)
{
    Buf list = { 0 };
    for (size_t i = 0; i < type->label_count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", pg_literal(pg, type->labels[i]));
    const char *text = arena_string(&pg->arena, buf_bytes(&list));
    buf_free(&list);
    return text;
}
