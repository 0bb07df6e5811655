/* Checks the grammar of JSON, by recursive descent. Nothing here reads at or past `end`. */
#include "token.h"

#include "freshet/types/utf8.h"

enum { NAME_SHOWN_MAX = 80 };

typedef struct JsonScanner {
    const uint8_t *at;
    const uint8_t *end;
    const char *problem; /* once a scan has failed */
    JsonToken member;    /* the name of the innermost member that it failed in */
    bool too_deep;
    bool not_utf8;
} JsonScanner;

static bool scan_value(JsonScanner *scanner, int depth, JsonToken *out);

static bool refuse(JsonScanner *scanner, const char *problem)
{
    scanner->problem = scanner->at == scanner->end ? "the text ends too soon" : problem;
    return false;
}

static bool take(JsonScanner *scanner, uint8_t byte)
{
    if (scanner->at == scanner->end || *scanner->at != byte)
        return false;
    scanner->at++;
    return true;
}

static void skip_space(JsonScanner *scanner)
{
    scanner->at = skip_json_space(scanner->at, scanner->end);
}

const uint8_t *skip_plain_ascii(const uint8_t *at, const uint8_t *end)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        /* A borrow can set a bit wrongly, but only above a byte that really ends the plain text. */
        uint64_t stops = word | (word - ones * ' ') | ((word ^ (ones * '"')) - ones) |
                         ((word ^ (ones * '\\')) - ones);
        stops &= ones * 0x80;
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
    }
    while (at < end && *at >= ' ' && *at < 0x80 && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* The length of the escape whose backslash is at `at`, or 0. */
static size_t escape_length(const uint8_t *at, const uint8_t *end)
{
    static const bool short_escapes[256] = {
        ['"'] = true, ['\\'] = true, ['/'] = true, ['b'] = true,
        ['f'] = true, ['n'] = true,  ['r'] = true, ['t'] = true
    };
    if (end - at < 2)
        return 0;
    if (at[1] != 'u')
        return short_escapes[at[1]] ? 2 : 0;
    if (end - at < 6)
        return 0;
    for (size_t i = 2; i < 6; i++)
        if (!is_decimal_digit(at[i]) && (uint8_t)((at[i] | 0x20) - 'a') > 5)
            return 0;
    return 6;
}

static bool is_valid_utf8(Bytes text)
{
    Error err = { 0 };
    if (utf8_check(text, &err))
        return true;
    error_clear(&err);
    return false;
}

/* How many bytes come before the first invalid sequence; all of them if there is none. */
static size_t valid_utf8_length(Bytes text)
{
    if (is_valid_utf8(text))
        return text.len;
    /*
     * utf8_check does not say where the fault is, so the text is checked again by character.
     * utf8_prefix measures a sequence by its first byte alone.
     */
    for (Bytes rest = text;;) {
        size_t len = utf8_prefix(rest, 1).len;
        if (!is_valid_utf8(bytes_of(rest.data, len)))
            return text.len - rest.len;
        take_bytes(&rest, len);
    }
}

/* Scans consecutive bytes above 127. In valid UTF-8, those are whole characters. */
static bool scan_non_ascii(JsonScanner *scanner)
{
    const uint8_t *stop = scanner->at;
    while (stop < scanner->end && *stop >= 0x80)
        stop++;
    Bytes text = bytes_of(scanner->at, (size_t)(stop - scanner->at));
    scanner->at += valid_utf8_length(text);
    scanner->not_utf8 = scanner->at != stop;
    return !scanner->not_utf8 || refuse(scanner, "invalid UTF-8");
}

static bool scan_string(JsonScanner *scanner, JsonTokenKind *kind)
{
    *kind = TOKEN_STRING;
    scanner->at++;
    for (;;) {
        scanner->at = skip_plain_ascii(scanner->at, scanner->end);
        if (take(scanner, '"'))
            return true;
        if (scanner->at == scanner->end || *scanner->at < ' ')
            return refuse(scanner, "a control character in a string must be escaped");
        if (*scanner->at != '\\') {
            if (!scan_non_ascii(scanner))
                return false;
            continue;
        }
        size_t length = escape_length(scanner->at, scanner->end);
        if (!length)
            return refuse(scanner, "invalid escape");
        *kind = TOKEN_ESCAPED_STRING;
        scanner->at += length;
    }
}

static bool scan_digits(JsonScanner *scanner)
{
    const uint8_t *start = scanner->at;
    const uint8_t *at = start;
    while (at < scanner->end && is_decimal_digit(*at))
        at++;
    scanner->at = at;
    return at > start || refuse(scanner, "expected a digit");
}

static bool scan_number(JsonScanner *scanner, JsonTokenKind *kind)
{
    *kind = TOKEN_INTEGER;
    take(scanner, '-');
    if (!take(scanner, '0') && !scan_digits(scanner))
        return false;
    if (take(scanner, '.')) {
        *kind = TOKEN_NUMBER;
        if (!scan_digits(scanner))
            return false;
    }
    if (!take(scanner, 'e') && !take(scanner, 'E'))
        return true;
    *kind = TOKEN_NUMBER;
    if (!take(scanner, '+'))
        take(scanner, '-');
    return scan_digits(scanner);
}

static inline bool scan_word(JsonScanner *scanner, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, word, length) != 0)
        return refuse(scanner, "expected a value");
    scanner->at += length;
    return true;
}

static bool scan_member(JsonScanner *scanner, int depth, JsonToken *name, JsonToken *value)
{
    if (scanner->at == scanner->end || *scanner->at != '"')
        return refuse(scanner, scanner->at < scanner->end && *scanner->at == '}'
                                   ? "a comma stands after the last member"
                                   : "expected a name in double quotes");
    if (!scan_value(scanner, depth, name))
        return false;
    skip_space(scanner);
    if (!take(scanner, ':'))
        return refuse(scanner, "expected \":\"");
    skip_space(scanner);
    if (scan_value(scanner, depth, value))
        return true;
    if (scanner->member.kind == TOKEN_ABSENT)
        scanner->member = *name;
    return false;
}

static bool scan_container(JsonScanner *scanner, int depth, bool named)
{
    if (depth > JSON_MAX_DEPTH) {
        scanner->too_deep = true;
        return false;
    }
    uint8_t closer = named ? '}' : ']';
    scanner->at++;
    skip_space(scanner);
    if (take(scanner, closer))
        return true;
    do {
        JsonToken name, value;
        skip_space(scanner);
        if (!(named ? scan_member(scanner, depth, &name, &value)
                    : scan_value(scanner, depth, &value)))
            return false;
        skip_space(scanner);
    } while (take(scanner, ','));
    return take(scanner, closer) ||
           refuse(scanner, named ? "expected \",\" or \"}\"" : "expected \",\" or \"]\"");
}

static bool scan_by_first_byte(JsonScanner *scanner, int depth, JsonTokenKind *kind)
{
    uint8_t first = scanner->at < scanner->end ? *scanner->at : 0;
    switch (first) {
    case '"':
        return scan_string(scanner, kind);
    case '{':
        *kind = TOKEN_OBJECT;
        return scan_container(scanner, depth + 1, true);
    case '[':
        *kind = TOKEN_ARRAY;
        return scan_container(scanner, depth + 1, false);
    case 'n':
        *kind = TOKEN_NULL;
        return scan_word(scanner, "null");
    case 't':
        *kind = TOKEN_TRUE;
        return scan_word(scanner, "true");
    case 'f':
        *kind = TOKEN_FALSE;
        return scan_word(scanner, "false");
    default:
        if (first == '-' || is_decimal_digit(first))
            return scan_number(scanner, kind);
        return refuse(scanner, "expected a value");
    }
}

static bool scan_value(JsonScanner *scanner, int depth, JsonToken *out)
{
    const uint8_t *start = scanner->at;
    if (!scan_by_first_byte(scanner, depth, &out->kind))
        return false;
    out->text = bytes_of(start, (size_t)(scanner->at - start));
    return true;
}

bool token_scan(const uint8_t *at, const uint8_t *end, int depth, JsonToken *out)
{
    JsonScanner scanner = { .at = at, .end = end };
    return scan_value(&scanner, depth, out);
}

bool token_scan_document(Bytes text, JsonToken *out, Error *err)
{
    JsonScanner scanner = { .at = text.data, .end = text.data + text.len };
    skip_space(&scanner);
    if (scan_value(&scanner, 0, out)) {
        skip_space(&scanner);
        if (scanner.at == scanner.end)
            return true;
        refuse(&scanner, "more text follows the value");
    }
    size_t byte = (size_t)(scanner.at - text.data) + 1;
    if (scanner.too_deep)
        error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "JSON is nested more than %d deep at byte %zu",
                   JSON_MAX_DEPTH, byte);
    else
        error_fill(err, scanner.not_utf8 ? SQLSTATE_INVALID_CHARACTER : SQLSTATE_INVALID_TEXT,
                   "invalid JSON at byte %zu: %s", byte, scanner.problem);
    if (scanner.member.kind != TOKEN_ABSENT && scanner.member.text.len <= NAME_SHOWN_MAX)
        error_context(err, "field %.*s", BYTES_ARGS(scanner.member.text));
    return false;
}

JsonWalk token_walk(JsonToken container)
{
    if (container.kind != TOKEN_OBJECT && container.kind != TOKEN_ARRAY)
        return (JsonWalk){ 0 };
    Bytes inside = token_inside(container);
    return (JsonWalk){ .at = inside.data,
                       .end = inside.data + inside.len,
                       .named = container.kind == TOKEN_OBJECT };
}

bool token_next(JsonWalk *walk)
{
    if (walk->at == walk->end)
        return false;
    JsonScanner scanner = { .at = walk->at, .end = walk->end };
    skip_space(&scanner);
    take(&scanner, ',');
    skip_space(&scanner);
    bool found = walk->named ? scan_member(&scanner, 0, &walk->name, &walk->value)
                             : scan_value(&scanner, 0, &walk->value);
    walk->at = scanner.at;
    return found;
}
