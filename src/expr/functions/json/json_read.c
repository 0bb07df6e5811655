/*
 * Implements the functions that read json. Each call scans the text, and a result keeps the text's
 * spacing.
 */
#include "freshet/types/json.h"
#include "path.h"

static bool key_is(const JsonTextWalk *walk, Value key, Arena *arena)
{
    return bytes_equal(json_text_unquote(walk->key, arena), value_bytes(key));
}

/*
 * Returns the first array that is `depth` containers deep and has at least `length` elements, or
 * empty bytes.
 */
static Bytes first_long_array(Bytes text, size_t depth, size_t length)
{
    JsonbKind kind = json_text_kind(text);
    Bytes found = { 0 };
    if (depth == 0)
        return kind == JSONB_ARRAY && json_text_count(text) >= length ? text : found;
    if (kind < JSONB_ARRAY)
        return found;
    for (JsonTextWalk walk = json_text_walk(text); !found.len && json_text_next(&walk);)
        found = first_long_array(walk.value, depth - 1, length);
    return found;
}

/*
 * Returns an element of the array `text`, which is `depth` containers deep in `document`, or empty
 * bytes if there is none.
 *
 * PostgreSQL counts a negative position back from the end of the first array at that depth that is
 * long enough, even if that array is not on the path: '[[1,2],[3,4,5]]' #> '{1,-1}' is 4. This
 * function does the same.
 */
static Bytes element_at(Bytes document, size_t depth, Bytes text, int64_t position)
{
    if (json_text_kind(text) != JSONB_ARRAY)
        return (Bytes){ 0 };
    if (position < 0) {
        Bytes measured = first_long_array(document, depth, (size_t)-position);
        if (measured.len == 0 || measured.data > text.data)
            return (Bytes){ 0 };
        position += (int64_t)json_text_count(measured);
    }
    for (JsonTextWalk walk = json_text_walk(text); json_text_next(&walk); position--) {
        if (position == 0)
            return walk.value;
    }
    return (Bytes){ 0 };
}

typedef struct PathSearch {
    Bytes document;
    JsonPath path;
    Arena *arena;
} PathSearch;

/*
 * Returns the value at the path, or empty bytes. If keys repeat, the last one under which the path
 * exists is used.
 */
static Bytes follow(const PathSearch *search, Bytes text, size_t depth)
{
    if (depth == search->path.count || text.len == 0)
        return text;
    Value step = search->path.steps[depth];
    Bytes found = { 0 };
    if (json_text_kind(text) != JSONB_OBJECT) {
        int64_t position;
        if (json_path_position(step, &position))
            found = element_at(search->document, depth, text, position);
        return follow(search, found, depth + 1);
    }
    for (JsonTextWalk walk = json_text_walk(text); json_text_next(&walk);) {
        if (!key_is(&walk, step, search->arena))
            continue;
        Bytes below = follow(search, walk.value, depth + 1);
        found = below.len ? below : found;
    }
    return found;
}

/* Returns the member as json or as text, according to the call's result type. */
static bool result_member(FunctionCall *call, Bytes found, Value *out)
{
    bool as_text = call->expr->type.id == TYPE_TEXT;
    if (found.len == 0 || (as_text && json_text_kind(found) == JSONB_NULL))
        *out = VALUE_NULL;
    else if (as_text && json_text_kind(found) == JSONB_STRING)
        *out = value_of_bytes(json_text_unquote(json_text_take_token(&found), call->arena));
    else
        *out = value_of_bytes(found);
    return true;
}

/* PostgreSQL decodes every string on its way, so a bad escape anywhere is an error. */
static bool check_decodable(FunctionCall *call, Bytes text)
{
    return !memchr(text.data, '\\', text.len) || json_text_check(text, true, call->err);
}

static bool field(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    if (!check_decodable(call, text))
        return false;
    bool object = json_text_kind(text) == JSONB_OBJECT;
    PathSearch search = { text, { &args[1], 1 }, call->arena };
    return result_member(call, object ? follow(&search, text, 0) : (Bytes){ 0 }, out);
}

static bool element(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    return check_decodable(call, text) &&
           result_member(call, element_at(text, 0, text, args[1].i), out);
}

/* Returns the value at an empty path. PostgreSQL keeps the white space before a scalar. */
static Bytes whole_document(Bytes text)
{
    while (text.data[text.len - 1] <= ' ')
        text.len--;
    if (json_text_kind(text) >= JSONB_ARRAY) {
        while (text.data[0] <= ' ')
            take_byte(&text);
    }
    return text;
}

static bool extract(FunctionCall *call, Bytes text, JsonPath path, Value *out)
{
    for (size_t i = 0; i < path.count; i++) {
        if (path.steps[i].null)
            return result_member(call, (Bytes){ 0 }, out);
    }
    PathSearch search = { text, path, call->arena };
    return check_decodable(call, text) &&
           result_member(call, path.count ? follow(&search, text, 0) : whole_document(text), out);
}

static bool at_array_path(FunctionCall *call, const Value *args, Value *out)
{
    return extract(call, value_bytes(args[0]), json_path_of_array(call, args[1]), out);
}

static bool at_listed_path(FunctionCall *call, const Value *args, Value *out)
{
    return extract(call, value_bytes(args[0]), (JsonPath){ args + 1, call->expr->arg_count - 1 },
                   out);
}

static bool name_kind(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_bytes(out, bytes_str(jsonb_kind_name(json_text_kind(value_bytes(args[0])))));
}

static bool array_length(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    return json_check_has_length(json_text_kind(text), call->err) &&
           result_int(out, (int64_t)json_text_count(text));
}

/* Takes a colon and null if they come next in `rest`, and returns whether it did. */
static bool take_null_value(Bytes *rest)
{
    Bytes after = *rest;
    if (!bytes_equal(json_text_take_token(&after), bytes_str(":")) ||
        json_text_kind(json_text_take_token(&after)) != JSONB_NULL)
        return false;
    *rest = after;
    return true;
}

/* The result has no white space, and its strings are decoded and quoted again. */
static bool strip_nulls(FunctionCall *call, const Value *args, Value *out)
{
    Bytes rest = value_bytes(args[0]);
    if (!check_decodable(call, rest))
        return false;
    Buf *text = &call->scratch;
    text->len = 0;
    for (Bytes token; (token = json_text_take_token(&rest)).len;) {
        int first = token.data[0];
        if (first == ',' || (first == '"' && take_null_value(&rest)))
            continue;
        if (text->len && !strchr("[{:", text->data[text->len - 1]) && !strchr("]}:", first))
            buf_put_byte(text, ',');
        if (first == '"')
            json_text_quote(json_text_unquote(token, call->arena), text);
        else
            buf_put_bytes(text, token);
    }
    return result_bytes(out, arena_copy(call->arena, buf_bytes(text)));
}

static const Function rows[] = {
    JSON_ACCESSORS("json", TYPE_JSON),
    UNARY("json_typeof", TYPE_JSON, TYPE_TEXT, name_kind),
    UNARY("json_array_length", TYPE_JSON, TYPE_INT4, array_length),
    UNARY("json_strip_nulls", TYPE_JSON, TYPE_JSON, strip_nulls),
};

const FunctionFamily json_family = { rows, COUNT_OF(rows) };
