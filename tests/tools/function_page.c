/*
 * Prints docs/functions.md from the registries. Two things keep it short: signatures that differ in
 * one type are written once with T, and names that have the same signatures share a line.
 */
#include <stdio.h>
#include <stdlib.h>

#include "freshet/expr/aggregate.h"
#include "freshet/expr/set_function.h"

static const char introduction[] =
    "# Functions\n\n"
    "<!-- Generated from the registries in src/expr: run `make docs`. -->\n\n"
    "A name that PostgreSQL 15 has means what it does there. Arguments are converted as they are\n"
    "there, so a `varchar` passes for `text` and a `date` for a `timestamptz`. `T` stands for each "
    "of\n"
    "the types after it, and `...` repeats an argument. [SQL](sql.md) has the forms with a syntax "
    "of\n"
    "their own, such as `CASE`; `LIKE` is the operator `~~`, and `AT TIME ZONE` is `timezone`.\n";

/* One overload of a function. The result type is the last of `types`. */
typedef struct PageSignature {
    const char *title;
    const char *name;
    TypeId types[FUNCTION_MAX_ARGS + 1];
    size_t arg_count;
    const char *const *arg_names;
    bool is_variadic;
    bool is_written;
} PageSignature;

/* A line of a table. */
typedef struct PageRow {
    const char *title;
    const char *names;
    const char *signatures;
} PageRow;

typedef struct FunctionPage {
    Arena arena;
    PageSignature *signatures;
    size_t signature_count;
    PageRow *entries;
    size_t entry_count;
} FunctionPage;

static const char *type_label(Arena *arena, TypeId id)
{
    static const struct {
        TypeId id;
        const char *label;
    } labels[] = {
        { TYPE_FLOAT8, "double" },       { TYPE_VARCHAR, "varchar" },
        { TYPE_BPCHAR, "char" },         { TYPE_TIME, "time" },
        { TYPE_TIMETZ, "timetz" },       { TYPE_VARBIT, "varbit" },
        { TYPE_TIMESTAMP, "timestamp" }, { TYPE_TIMESTAMPTZ, "timestamptz" },
        { ARG_AS_TEXT, "anynonarray" },  { ARG_NONARRAY, "anynonarray" },
        { ARG_COMMON, "anycompatible" }, { ARG_ELEMENT, "anyelement" },
    };
    if (ELEMENT_OF(id) != id)
        return arena_printf(arena, "%s[]", type_label(arena, ELEMENT_OF(id)));
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (labels[i].id == id)
            return labels[i].label;
    }
    return arg_is_polymorphic(id) ? "any" : type_name(id);
}

static void add_signature(FunctionPage *page, PageSignature signature, const TypeId *args,
                          TypeId result)
{
    memcpy(signature.types, args, signature.arg_count * sizeof *args);
    signature.types[signature.arg_count] = result;
    *ARENA_PUSH(&page->arena, page->signatures, page->signature_count) = signature;
}

static void read_registries(FunctionPage *page)
{
    const Function *f;
    for (size_t i = 0; (f = function_at(i)); i++) {
        if (!(f->flags & (FN_CAST | FN_UNSUPPORTED)))
            add_signature(page,
                          (PageSignature){ .title = function_title_at(i),
                                           .name = f->name,
                                           .arg_count = function_arg_count(f),
                                           .arg_names = f->arg_names,
                                           .is_variadic = f->flags & FN_VARIADIC },
                          f->args, f->result);
    }
    const SetFunction *set;
    for (size_t i = 0; (set = set_function_at(i)); i++) {
        f = &set->function;
        PageSignature signature = { .title =
                                        set->key_name ? "Sets of a text key and a value" : "Sets",
                                    .name = f->name,
                                    .arg_count = function_arg_count(f) };
        if (!(f->flags & FN_UNSUPPORTED))
            add_signature(page, signature, f->args, f->result);
    }
    const Aggregate *a;
    for (size_t i = 0; (a = aggregate_at(i)); i++) {
        PageSignature signature = { .title = "Aggregates",
                                    .name = a->name,
                                    .arg_count = a->arg_count };
        if (aggregate_is_within_group(a))
            signature.title = "Aggregates whose last argument is given by WITHIN GROUP";
        add_signature(page, signature, a->args, a->result);
    }
}

static bool is_left_to_write(const PageSignature *signature, const PageSignature *model)
{
    return !signature->is_written && strcmp(signature->title, model->title) == 0 &&
           strcmp(signature->name, model->name) == 0;
}

/* Returns the type that turns `model` into `other` when it replaces `variable`, or TYPE_UNKNOWN. */
static TypeId substitute(const PageSignature *model, TypeId variable, const PageSignature *other)
{
    if (!is_left_to_write(other, model) || other->arg_count != model->arg_count ||
        other->is_variadic != model->is_variadic)
        return TYPE_UNKNOWN;
    TypeId found = TYPE_UNKNOWN;
    for (size_t i = 0; i <= model->arg_count; i++) {
        if (model->types[i] == variable && !found)
            found = other->types[i];
        if (other->types[i] != (model->types[i] == variable ? found : model->types[i]))
            return TYPE_UNKNOWN;
    }
    return found;
}

/*
 * Returns the type to write as T so as to cover the most signatures, or TYPE_UNKNOWN if none helps.
 */
static TypeId best_variable(const FunctionPage *page, const PageSignature *model)
{
    TypeId best = TYPE_UNKNOWN;
    size_t best_count = 1;
    for (size_t arg = 0; arg < model->arg_count; arg++) {
        size_t covered = 0;
        for (size_t i = 0; i < page->signature_count; i++)
            covered += substitute(model, model->types[arg], &page->signatures[i]) != TYPE_UNKNOWN;
        if (covered > best_count) {
            best_count = covered;
            best = model->types[arg];
        }
    }
    return best;
}

static void write_signature(FunctionPage *page, PageSignature *model, Buf *out)
{
    TypeId variable = best_variable(page, model);
    buf_put_byte(out, '(');
    for (size_t i = 0; i <= model->arg_count; i++) {
        if (i == model->arg_count)
            buf_put_str(out, model->is_variadic ? ", ...) → " : ") → ");
        else if (i > 0)
            buf_put_str(out, ", ");
        if (model->arg_names && i < model->arg_count)
            buf_printf(out, "*%s* ", model->arg_names[i]);
        TypeId type = model->types[i];
        buf_put_str(out, type == variable ? "T" : type_label(&page->arena, type));
    }
    const char *separator = ", for ";
    for (size_t i = 0; variable && i < page->signature_count; i++) {
        TypeId type = substitute(model, variable, &page->signatures[i]);
        if (!type)
            continue;
        buf_printf(out, "%s%s", separator, type_label(&page->arena, type));
        page->signatures[i].is_written = true;
        separator = ", ";
    }
    model->is_written = true;
}

static void add_entry(FunctionPage *page, const PageSignature *first, const char *signatures)
{
    Buf name = { 0 };
    for (const char *c = first->name; *c; c++)
        buf_printf(&name, "%s%c", *c == '|' ? "\\" : "", *c);
    PageRow *entry = NULL;
    for (size_t i = 0; i < page->entry_count; i++) {
        if (strcmp(page->entries[i].title, first->title) == 0 &&
            strcmp(page->entries[i].signatures, signatures) == 0)
            entry = &page->entries[i];
    }
    if (entry)
        entry->names = arena_printf(&page->arena, "%s, `%s`", entry->names, buf_str(&name));
    else
        *ARENA_PUSH(&page->arena, page->entries, page->entry_count) =
            (PageRow){ first->title, arena_printf(&page->arena, "`%s`", buf_str(&name)),
                       arena_strdup(&page->arena, signatures) };
    buf_free(&name);
}

static void collect_entries(FunctionPage *page)
{
    Buf text = { 0 };
    PageSignature *end = page->signatures + page->signature_count;
    for (PageSignature *first = page->signatures; first < end; first++) {
        text.len = 0;
        for (PageSignature *next = first; next < end; next++) {
            if (!is_left_to_write(next, first))
                continue;
            buf_put_str(&text, text.len ? "<br>" : "");
            write_signature(page, next, &text);
        }
        if (text.len)
            add_entry(page, first, buf_str(&text));
    }
    buf_free(&text);
}

static void write_section(const FunctionPage *page, const char *title, Buf *out)
{
    buf_printf(out, "\n## %s\n\n| Name | Arguments and result |\n|---|---|\n", title);
    for (size_t i = 0; i < page->entry_count; i++) {
        const PageRow *entry = &page->entries[i];
        if (strcmp(entry->title, title) == 0)
            buf_printf(out, "| %s | %s |\n", entry->names, entry->signatures);
    }
}

int main(void)
{
    FunctionPage page = { 0 };
    read_registries(&page);
    collect_entries(&page);

    Buf out = { 0 };
    buf_put_str(&out, introduction);
    for (size_t i = 0; i < page.entry_count; i++) {
        size_t first = 0;
        while (strcmp(page.entries[first].title, page.entries[i].title) != 0)
            first++;
        if (first == i)
            write_section(&page, page.entries[i].title, &out);
    }
    bool written = fputs(buf_str(&out), stdout) >= 0 && fflush(stdout) == 0;
    buf_free(&out);
    arena_free(&page.arena);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
