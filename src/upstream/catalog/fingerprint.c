/*
 * Encodes and compares fingerprints. The stored form is a list of facts in the order of their kinds
 * and subjects. Each is its kind as a byte, and then its subject and its value with their lengths.
 */
#include "fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "freshet/upstream/table_facts.h"

/* Sizes are kept as the number of binary digits in the number of rows. */
enum { SMALL_TABLE_DIGITS = 17, TELLING_SIZE_DIGITS = 11, TELLING_DROP_DIGITS = 2 };

typedef struct ChangeRule {
    const char *noun;
    /* What to say if a subject appears, vanishes or has another value; NULL if rows stay as is. */
    const char *added, *removed, *changed;
} ChangeRule;

static const ChangeRule change_rules[FACT_KIND_COUNT] = {
    [FACT_TABLE] = { "table", "was added", "was dropped or renamed", "was replaced" },
    [FACT_PARTITION] = { "partition", "was created or attached", "was dropped or detached",
                         "was replaced" },
    [FACT_EXCLUDED] = { "table", "is not a partition, but sends to the source's topics" },
    [FACT_COLUMN] = { "column", "was added", .changed = "was replaced or changed its type" },
    [FACT_LABEL] = { "enum label", .changed = "was renamed" },
    [FACT_COLLATION] = { "column", .changed = "changed its collation" },
    [FACT_STORAGE] = { "table", .changed = "was truncated or rewritten" },
    [FACT_PUBLICATION] = { "table", "entered a publication", "left its publication",
                           "is published differently" },
    [FACT_SIZE] = { "table", .changed = "may have been truncated or altered" },
};

void facts_add(Facts *facts, Arena *arena, FactKind kind, const char *subject, const char *value)
{
    *ARENA_PUSH(arena, facts->items, facts->count) = (Fact){ kind, subject, value };
}

static int binary_digits(uint64_t number)
{
    return number ? 64 - __builtin_clzll(number) : 0;
}

const char *size_fact_value(Arena *arena, uint64_t ddl_count, uint64_t rows, uint64_t table_rows)
{
    return arena_printf(arena, "%" PRIu64 " %d %d", ddl_count, binary_digits(rows),
                        binary_digits(table_rows) <= SMALL_TABLE_DIGITS);
}

typedef struct Size {
    uint64_t ddl_count;
    long digits;
    bool is_table_small;
} Size;

static Size parse_size(const char *value)
{
    char *rest;
    Size size = { .ddl_count = strtoull(value, &rest, 10) };
    size.digits = strtol(rest, &rest, 10);
    size.is_table_small = strtol(rest, NULL, 10) != 0;
    return size;
}

/*
 * The server counts statements, but does not say which table they were for. A small table is cheap
 * to compare, so any such statement is reason enough. A large one must also have shrunk.
 */
static bool size_tells_of_change(Size before, Size after)
{
    bool has_shrunk = after.digits + TELLING_DROP_DIGITS <= before.digits;
    if (before.ddl_count != after.ddl_count)
        return has_shrunk || after.is_table_small;
    return has_shrunk && before.digits >= TELLING_SIZE_DIGITS;
}

static int compare_facts(const void *a, const void *b)
{
    const Fact *left = a, *right = b;
    return left->kind != right->kind ? (int)left->kind - (int)right->kind
                                     : strcmp(left->subject, right->subject);
}

Bytes fingerprint_encode(Facts *facts, Arena *arena)
{
    if (facts->count)
        qsort(facts->items, facts->count, sizeof(Fact), compare_facts);
    Buf out = { 0 };
    for (size_t i = 0; i < facts->count; i++) {
        const Fact *fact = &facts->items[i];
        if (i && compare_facts(fact - 1, fact) == 0)
            continue;
        buf_put_byte(&out, fact->kind);
        buf_put_sized(&out, bytes_str(fact->subject));
        buf_put_sized(&out, bytes_str(fact->value));
    }
    Bytes encoded = arena_copy(arena, buf_bytes(&out));
    buf_free(&out);
    return encoded;
}

/* At the end, the fact's kind is FACT_KIND_COUNT. */
static Fact take_fact(Bytes *in, Arena *arena)
{
    uint8_t kind = in->len ? take_byte(in) : FACT_KIND_COUNT;
    Fact fact = { .kind = MIN(kind, FACT_KIND_COUNT) };
    fact.subject = arena_string(arena, take_sized(in));
    fact.value = arena_string(arena, take_sized(in));
    return fact;
}

/* `before` or `after` is NULL if the subject is in only one of the fingerprints. */
static const char *what_happened(const Fact *before, const Fact *after)
{
    const ChangeRule *rule = &change_rules[after ? after->kind : before->kind];
    if (!after)
        return rule->removed;
    if (!before)
        return after->kind == FACT_COLUMN && !*after->value ? NULL : rule->added;
    if (strcmp(before->value, after->value) == 0)
        return NULL;
    if (after->kind == FACT_COLUMN && (!*before->value || !*after->value))
        return *after->value ? rule->added : "was dropped or renamed";
    if (after->kind == FACT_SIZE &&
        !size_tells_of_change(parse_size(before->value), parse_size(after->value)))
        return NULL;
    return rule->changed;
}

const char *fingerprint_explain_change(Bytes before, Bytes after, Arena *arena)
{
    if (bytes_equal(before, after))
        return NULL;
    Fact old = take_fact(&before, arena), new = take_fact(&after, arena);
    while (old.kind != FACT_KIND_COUNT || new.kind != FACT_KIND_COUNT) {
        int order = compare_facts(&old, &new);
        const Fact *fact = order < 0 ? &old : &new;
        const char *event = what_happened(order <= 0 ? &old : NULL, order >= 0 ? &new : NULL);
        if (event && fact->kind == FACT_LABEL)
            return arena_printf(arena, "enum label '%s' %s to '%s'", old.value, event, new.value);
        if (event)
            return arena_printf(arena, "%s %s %s", change_rules[fact->kind].noun, fact->subject,
                                event);
        if (order <= 0)
            old = take_fact(&before, arena);
        if (order >= 0)
            new = take_fact(&after, arena);
    }
    return NULL;
}
