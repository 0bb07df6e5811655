/*
 * Parses a .conf file in two passes.
 *
 * libconfig reads the values, but it records only the line of a setting or a mistake. So a first
 * pass outlines the file: it finds the offset of every name and value, and explains structural
 * errors. That pass also refuses input that libconfig 1.5 handles badly: an unclosed string or
 * comment ends the file silently, a misplaced string leaks memory, \x00 is dropped, and @include of
 * a folder ends the process.
 */
#include "conf_file.h"

#include <ctype.h>
#include <libconfig.h>
#include <strings.h>

enum { MAX_DEPTH = 8, MAX_CHILDREN = 1000 };

typedef struct Outliner {
    Arena *arena;
    const Document *document;
    const char *text;
    size_t at;
    size_t depth;
    Error *err;
} Outliner;

static bool outline_value(Outliner *outliner, ConfNode *node);

static bool fail(const Outliner *outliner, size_t offset, const char *message, const char *hint)
{
    error_fill(outliner->err, SQLSTATE_SYNTAX_ERROR, "%s", message);
    error_hint(outliner->err, "%s", hint);
    return document_locate_error(outliner->document, offset, outliner->err);
}

static char peek(const Outliner *outliner)
{
    return outliner->text[outliner->at];
}

static Span here(const Outliner *outliner)
{
    return (Span){ .document = outliner->document, .offset = outliner->at };
}

static bool skip_blanks(Outliner *outliner)
{
    for (;;) {
        outliner->at += strspn(outliner->text + outliner->at, " \t\r\n\f");
        const char *rest = outliner->text + outliner->at;
        if (rest[0] == '#' || (rest[0] == '/' && rest[1] == '/')) {
            outliner->at += strcspn(rest, "\n");
        } else if (rest[0] == '/' && rest[1] == '*') {
            const char *close = strstr(rest + 2, "*/");
            if (!close)
                return fail(outliner, outliner->at, "unterminated comment", "End it with */.");
            outliner->at += (size_t)(close + 2 - rest);
        } else {
            return true;
        }
    }
}

/* Skips the next character if it is one of `punctuation`, and then any blanks. */
static bool skip_punctuation(Outliner *outliner, const char *punctuation)
{
    if (peek(outliner) && strchr(punctuation, peek(outliner)))
        outliner->at++;
    return skip_blanks(outliner);
}

/* How many bytes of the file make the next byte of a string. */
static size_t escape_length(const char *text)
{
    if (text[0] != '\\' || !text[1])
        return 1;
    if (strchr("nrtf\\\"", text[1]))
        return 2;
    bool hex = tolower((unsigned char)text[1]) == 'x' && isxdigit((unsigned char)text[2]) &&
               isxdigit((unsigned char)text[3]);
    return hex ? 4 : 1;
}

/* Adjacent quoted pieces make one string. */
static bool outline_string(Outliner *outliner, ConfNode *node)
{
    uint32_t *offsets = NULL;
    size_t count = 0;
    while (peek(outliner) == '"') {
        size_t quote = outliner->at++;
        while (peek(outliner) != '"') {
            const char *rest = outliner->text + outliner->at;
            if (!*rest)
                return fail(outliner, quote, "unterminated string",
                            "A closing \" is missing here or on an earlier line.");
            size_t len = escape_length(rest);
            if (len == 4 && (rest[2] > '7' || (rest[2] == '0' && rest[3] == '0')))
                return fail(outliner, outliner->at, "a \\x escape must be from \\x01 to \\x7f",
                            "Write the character itself, or \\\\ for a backslash.");
            *ARENA_PUSH(outliner->arena, offsets, count) = (uint32_t)outliner->at;
            outliner->at += len;
        }
        node->end = ++outliner->at;
        if (!skip_blanks(outliner))
            return false;
    }
    *ARENA_PUSH(outliner->arena, offsets, count) = (uint32_t)(node->end - 1);
    node->kind = CONF_STRING;
    node->value.offsets = offsets;
    return true;
}

static Bytes word_at(const Outliner *outliner, const char *punctuation)
{
    const char *word = outliner->text + outliner->at;
    size_t len = 0;
    while (word[len] && (isalnum((unsigned char)word[len]) || strchr(punctuation, word[len])))
        len++;
    return bytes_of(word, len);
}

static bool is_boolean(const char *word)
{
    return strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0;
}

static bool outline_word(Outliner *outliner, ConfNode *node)
{
    const char *word = arena_string(outliner->arena, word_at(outliner, "+-._"));
    size_t len = strlen(word);
    if (!is_boolean(word) && (len == 0 || strspn(word, "0123456789+-.") != len))
        return fail(outliner, outliner->at, "syntax error: expected a value",
                    "Put text in double quotes.");
    node->kind = CONF_WORD;
    node->value.text = word;
    node->end = outliner->at += len;
    return skip_blanks(outliner);
}

static ConfNode *add_child(Outliner *outliner, ConfNode *parent)
{
    if (parent->count == MAX_CHILDREN) {
        error_fill(outliner->err, SQLSTATE_LIMIT_EXCEEDED,
                   "a group or a list can have at most %d entries", MAX_CHILDREN);
        document_locate_error(outliner->document, outliner->at, outliner->err);
        return NULL;
    }
    ConfNode *child = ARENA_PUSH(outliner->arena, parent->children, parent->count);
    *child = (ConfNode){ .name = here(outliner) };
    return child;
}

static bool outline_name(Outliner *outliner, const ConfNode *group, Span *name)
{
    Error *err = outliner->err;
    if (strncmp(outliner->text + outliner->at, "@include", 8) == 0) {
        span_error(name, err, SQLSTATE_FEATURE_NOT_SUPPORTED, "@include is not supported");
        error_hint(err, "List files and folders under \"definitions\" in the worker file.");
        return false;
    }
    if (!isalpha((unsigned char)peek(outliner)))
        return fail(outliner, outliner->at, "syntax error: expected the name of a setting",
                    "Write settings as name = \"value\"; and begin comments with #.");
    name->text = arena_string(outliner->arena, word_at(outliner, "-_"));
    outliner->at += strlen(name->text);
    if (!skip_blanks(outliner))
        return false;
    if (peek(outliner) == '.')
        return fail(outliner, outliner->at, "syntax error: a setting's name cannot hold a dot",
                    "Write group = { name = \"value\"; };");
    if (peek(outliner) != '=' && peek(outliner) != ':')
        return fail(outliner, name->offset, "syntax error: expected \"=\" after this name",
                    "If it belongs to a string, look for a missing or unescaped \" before it.");

    for (size_t i = 0; i + 1 < group->count; i++) {
        const Span *earlier = &group->children[i].name;
        if (strcmp(earlier->text, name->text) == 0) {
            span_error(name, err, SQLSTATE_SYNTAX_ERROR, "\"%s\" is set twice", name->text);
            error_detail(err, "It is first set at %s.", span_place(outliner->arena, earlier));
            return false;
        }
    }
    return skip_punctuation(outliner, "=:");
}

/* Stops at `close` or at the end of the file. */
static bool outline_settings(Outliner *outliner, ConfNode *group, char close)
{
    group->kind = CONF_GROUP;
    while (peek(outliner) && peek(outliner) != close) {
        ConfNode *child = add_child(outliner, group);
        if (!child || !outline_name(outliner, group, &child->name) ||
            !outline_value(outliner, child) || !skip_punctuation(outliner, ";,"))
            return false;
    }
    return true;
}

static bool outline_elements(Outliner *outliner, ConfNode *list, char close)
{
    list->kind = CONF_LIST;
    while (peek(outliner) && peek(outliner) != close) {
        size_t comma = outliner->at;
        if (list->count > 0) {
            if (peek(outliner) != ',')
                return fail(outliner, comma, "syntax error: expected \",\" or the end of the list",
                            "Write a list as [ \"one\", \"two\" ].");
            if (!skip_punctuation(outliner, ","))
                return false;
            if (peek(outliner) == close)
                return fail(outliner, comma, "syntax error: a list cannot end with a comma",
                            "Remove the comma.");
        }
        ConfNode *child = add_child(outliner, list);
        if (!child || !outline_value(outliner, child))
            return false;
        if (close == ']' && (child->kind != list->children[0].kind || child->kind >= CONF_LIST))
            return fail(outliner, child->value.offset, "a list must hold plain values of one type",
                        "Write a list as [ \"one\", \"two\" ].");
    }
    return true;
}

static bool outline_brackets(Outliner *outliner, ConfNode *node, char close)
{
    if (++outliner->depth > MAX_DEPTH)
        return span_error(&node->value, outliner->err, SQLSTATE_LIMIT_EXCEEDED,
                          "groups and lists can be nested at most %d deep", MAX_DEPTH);
    if (!skip_punctuation(outliner, "{[(") ||
        !(close == '}' ? outline_settings : outline_elements)(outliner, node, close))
        return false;
    if (!peek(outliner))
        return fail(outliner, node->value.offset, "this bracket is never closed",
                    "Add the closing bracket.");
    outliner->depth--;
    node->end = ++outliner->at;
    return skip_blanks(outliner);
}

static bool outline_value(Outliner *outliner, ConfNode *node)
{
    node->value = here(outliner);
    switch (peek(outliner)) {
    case '"':
        return outline_string(outliner, node);
    case '{':
        return outline_brackets(outliner, node, '}');
    case '[':
        return outline_brackets(outliner, node, ']');
    case '(':
        return outline_brackets(outliner, node, ')');
    default:
        return outline_word(outliner, node);
    }
}

static bool take_strings(Arena *arena, const config_setting_t *setting, ConfNode *node, Error *err)
{
    if (!setting || (node->kind == CONF_STRING) != (setting->type == CONFIG_TYPE_STRING))
        return span_error(&node->value, err, SQLSTATE_SYNTAX_ERROR, "syntax error");
    if (node->kind == CONF_STRING) {
        const char *text = config_setting_get_string(setting);
        node->value.text = arena_strdup(arena, text ? text : "");
    }
    for (unsigned i = 0; i < node->count; i++) {
        if (!take_strings(arena, config_setting_get_elem(setting, i), &node->children[i], err))
            return false;
    }
    return true;
}

static size_t start_of_line(const char *text, int line)
{
    const char *start = text;
    for (const char *end; line > 1 && (end = strchr(start, '\n')); line--)
        start = end + 1;
    return (size_t)(start - text) + strspn(start, " \t");
}

bool conf_file_parse(Arena *arena, const Document *document, ConfNode *root, Error *err)
{
    const char *text = (const char *)document->text.data;
    Outliner outliner = { .arena = arena, .document = document, .text = text, .err = err };
    *root = (ConfNode){ .name = here(&outliner), .value = here(&outliner) };
    if (!skip_blanks(&outliner) || !outline_settings(&outliner, root, '\0'))
        return false;

    config_t parsed;
    config_init(&parsed);
    /* libconfig 1.5 takes a last comment for a syntax error unless a newline ends it. */
    bool ok = config_read_string(&parsed, arena_printf(arena, "%s\n", text));
    if (ok) {
        ok = take_strings(arena, config_root_setting(&parsed), root, err);
    } else {
        error_fill(err, SQLSTATE_SYNTAX_ERROR, "%s", config_error_text(&parsed));
        document_locate_error(document, start_of_line(text, config_error_line(&parsed)), err);
    }
    config_destroy(&parsed);
    return ok;
}
