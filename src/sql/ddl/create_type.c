/* Reads CREATE TYPE, CREATE DOMAIN and CREATE COLLATION. */
#include <strings.h>

#include "freshet/catalog/name.h"
#include "reader.h"

bool at_create_type(const DdlReader *reader)
{
    return next_is(reader, 0, "TYPE") || next_is(reader, 0, "DOMAIN");
}

static bool read_label(DdlReader *reader, RawType *type)
{
    Span label;
    if (!read_string(reader, &label))
        return false;
    if (strlen(label.text) > NAME_MAX_BYTES)
        return span_error(&label, reader->err, SQLSTATE_LIMIT_EXCEEDED,
                          "a label of %zu bytes is over the limit of %d", strlen(label.text),
                          NAME_MAX_BYTES);
    *ARENA_PUSH(reader->arena, type->labels, type->label_count) = label.text;
    return true;
}

static bool read_enum(DdlReader *reader, RawType *type)
{
    type->kind = RAW_ENUM;
    if (!expect(reader, "("))
        return false;
    for (bool more = !next_is(reader, 0, ")"); more; more = skip_if(reader, ",")) {
        if (!read_label(reader, type))
            return false;
    }
    return skip_if(reader, ")") || fail_expected(reader, "\",\" or \")\"");
}

static bool read_type(DdlReader *reader, RawType *type)
{
    if (skip_any(reader, "AS ENUM"))
        return read_enum(reader, type);
    type->kind = RAW_CARRIED;
    size_t from = span_at_cursor(reader, NULL).offset;
    if (skip_if(reader, "AS") && !skip_if(reader, "RANGE") && !next_is(reader, 0, "("))
        return fail_expected(reader, "\"ENUM\"");
    if (!skip_parentheses(reader))
        return false;
    type->body = span_between(reader, from, token_end(reader->at - 1));
    return true;
}

/* The body has the grammar of a column, and is parsed as one when the project is built. */
static bool read_domain(DdlReader *reader, RawType *type)
{
    type->kind = RAW_DOMAIN;
    skip_if(reader, "AS");
    if (!next_has_kind(reader, TOKEN_WORD) && !next_has_kind(reader, TOKEN_QUOTED))
        return fail_expected(reader, "a type");
    type->body = span_between(reader, reader->at->offset, token_end(reader->end - 1));
    Span place;
    if (!read_qualified(reader, &type->base, &place))
        return false;
    for (; reader->at < reader->end; reader->at++)
        type->has_check |= next_is(reader, 0, "CHECK");
    return true;
}

bool read_create_type(DdlReader *reader, RawType *out)
{
    *out = (RawType){ 0 };
    bool is_domain = token_is(reader->at++, "DOMAIN");
    reader->syntax_hint =
        is_domain ? DOMAIN_SYNTAX_HINT : "Write CREATE TYPE name AS ENUM ('label', ...);";
    return read_qualified(reader, &out->name, &out->place) &&
           (is_domain ? read_domain : read_type)(reader, out) && expect_end(reader);
}

typedef struct CollationRules {
    const char *provider, *locale, *lc_collate, *lc_ctype, *deterministic, *rules, *version;
} CollationRules;

static bool read_collation_rule(DdlReader *reader, CollationRules *rules)
{
    const struct {
        const char *name;
        const char **value;
    } settings[] = {
        { "provider", &rules->provider },
        { "locale", &rules->locale },
        { "lc_collate", &rules->lc_collate },
        { "lc_ctype", &rules->lc_ctype },
        { "deterministic", &rules->deterministic },
        { "rules", &rules->rules },
        { "version", &rules->version },
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!skip_if(reader, settings[i].name))
            continue;
        Span value;
        if (!expect(reader, "=") || !read_value(reader, &value))
            return false;
        *settings[i].value = value.text;
        return true;
    }
    return fail_expected(reader, "a setting of a collation");
}

static const char *equivalent_of(Arena *arena, const CollationRules *rules)
{
    const char *locale = rules->locale ? rules->locale : rules->lc_collate;
    if (!locale || rules->rules || strcasecmp(rules->deterministic, "true") != 0 ||
        (rules->lc_ctype && strcmp(rules->lc_ctype, locale) != 0))
        return NULL;
    if (strcasecmp(rules->provider, "icu") != 0)
        return locale;
    char *name = arena_printf(arena, "%s-x-icu", *locale ? locale : "und");
    for (char *underscore = name; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return name;
}

static bool read_collation_rules(DdlReader *reader, RawType *out)
{
    if (skip_if(reader, "FROM")) {
        Span place;
        if (!read_qualified(reader, &out->base, &place))
            return false;
        out->equivalent = out->base.name;
        return true;
    }
    CollationRules rules = { .provider = "libc", .deterministic = "true" };
    if (!expect(reader, "("))
        return false;
    do {
        if (!read_collation_rule(reader, &rules))
            return false;
    } while (skip_if(reader, ","));
    out->equivalent = equivalent_of(reader->arena, &rules);
    return skip_if(reader, ")") || fail_expected(reader, "\",\" or \")\"");
}

bool read_create_collation(DdlReader *reader, RawType *out)
{
    *out = (RawType){ .kind = RAW_COLLATION };
    reader->syntax_hint = "Write CREATE COLLATION name (provider = icu, locale = 'de-AT');";
    skip_any(reader, "IF NOT EXISTS");
    if (!read_qualified(reader, &out->name, &out->place))
        return false;
    size_t from = span_at_cursor(reader, NULL).offset;
    out->body = span_between(reader, from, token_end(reader->end - 1));
    return read_collation_rules(reader, out) && expect_end(reader);
}
