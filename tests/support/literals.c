/* Generates boundary and random literals, without using the code that they test. */
#include "support/literals.h"

#include <inttypes.h>
#include <math.h>

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char *const texts[] = { "",     " ",     "a", "a ",     "a  ", " a", "A",   "ab",
                                     "a\t",  "a\x01", "b", "%",      "_",   "\\", "a,b", "\"(a)\"",
                                     "it's", "12",    "é", "日本語", "😀",   NULL };

static const char *const timestamps[] = { "2000-01-01 00:00:00",
                                          "1999-12-31 23:59:59.999999",
                                          "1999-12-31 23:59:59.5",
                                          "1970-01-01",
                                          "2024-02-29 12:34:56.789",
                                          "2024-03-10 02:30",
                                          "2024-11-03 01:30",
                                          "2024-03-31 02:30",
                                          "2024-10-27 02:30",
                                          "1883-11-18 12:00",
                                          "2038-01-19 03:14:08",
                                          "0001-01-01",
                                          "0001-12-31 23:59:59 BC",
                                          "4714-11-24 00:00:00+00 BC",
                                          "294276-12-31 23:59:59.999999+00",
                                          "infinity",
                                          "-infinity",
                                          NULL };

/* Valid as json and as jsonb. Neighbours are compared, so they are close in jsonb's order. */
static const char *const documents[] = { "[]",
                                         "null",
                                         "\"\"",
                                         "\"a\"",
                                         "\"\\u0061\"",
                                         "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u001F\x7f\"",
                                         "\"é\\u00e9\\ud83d\\ude00\"",
                                         "-1",
                                         "-0",
                                         "0.0",
                                         "1",
                                         "1.0",
                                         " 1.00 ",
                                         "1E+2",
                                         "1e-2",
                                         "123456789012345678901234567890.50",
                                         "false",
                                         "true",
                                         "[null]",
                                         "[1]",
                                         "[1.0]",
                                         "[[]]",
                                         "[{}]",
                                         "[0,0]",
                                         "{}",
                                         "{\"aa\":1}",
                                         "{\"b\":1}",
                                         "{\"b\":2,\"b\":1.0}",
                                         "{\"aa\":1,\"c\":1}",
                                         "{ \"b\" : 1 ,\n\t\"d\" : [ ] }",
                                         NULL };

static const char *const bit_strings[] = { "",
                                           "0",
                                           "1",
                                           "00",
                                           "10",
                                           "101",
                                           "0101",
                                           "xA5",
                                           "100000001",
                                           "11111111111111111111111111111111",
                                           "x8000000000000001",
                                           "x00000000000000001",
                                           NULL };

static const char *const *const boundaries[TYPE_COUNT] = {
    [TYPE_BOOL] = LIST("t", "f"),
    [TYPE_INT2] = LIST("0", "1", "-1", "2", "10", "-16", "-17", "221", "222", "255", "256", "-256",
                       "-257", "32767", "-32768"),
    [TYPE_INT4] = LIST("0", "1", "-1", "2", "10", "32767", "32768", "-32769", "65536", "16777217",
                       "2147483647", "-2147483648"),
    [TYPE_INT8] = LIST("0", "1", "-1", "2", "10", "2147483648", "-2147483649", "9007199254740993",
                       "9223372036854775807", "-9223372036854775807", "-9223372036854775808"),
    [TYPE_FLOAT4] = LIST("0", "-0", "1", "-1", "0.1", "0.5", "1.5", "2.5", "100000", "1e6",
                         "0.0001", "1e-5", "16777216", "2147483648", "1e-45", "1.17549435e-38",
                         "3.4028235e38", "-3.4028235e38", "NaN", "Infinity", "-Infinity"),
    [TYPE_FLOAT8] =
        LIST("0", "-0", "1", "-1", "0.1", "0.5", "1.5", "2.5", "1e14", "1e15", "0.0001", "1e-5",
             "1e23", "2147483647.5", "9223372036854775808", "5e-324", "2.2250738585072014e-308",
             "1.7976931348623157e308", "-1.7976931348623157e308", "NaN", "Infinity", "-Infinity"),
    [TYPE_NUMERIC] =
        LIST("0", "0.00", "1", "1.0", "1.00", "-1", "0.5", "-0.5", "2.5", "3", "9999", "10000",
             "0.0001", "0.00009999", "999.995", "32767.5", "2147483647.5", "9223372036854775807",
             "9223372036854775808", "-9223372036854775808", "-9223372036854775809",
             "1.000000000000000000000000", "170141183460469231731687303715884105728", "1e100",
             "-1e-100", "NaN", "Infinity", "-Infinity"),
    [TYPE_TEXT] = texts,
    [TYPE_VARCHAR] = texts,
    [TYPE_BPCHAR] = texts,
    [TYPE_BYTEA] = LIST("\\x", "\\x00", "\\x0000", "\\x0001", "\\x01", "\\x0100", "\\x02", "\\x61",
                        "\\xff", "\\xff00"),
    [TYPE_DATE] = LIST("2000-01-01", "1999-12-31", "1970-01-01", "2024-02-29", "2024-01-31",
                       "1900-02-28", "0001-01-01", "0001-12-31 BC", "4714-11-24 BC", "294276-12-31",
                       "294277-01-01", "5874897-12-31", "infinity", "-infinity"),
    [TYPE_TIME] = LIST("00:00:00", "00:00:00.000001", "00:00:00.5", "12:00:00", "23:59:59.999999",
                       "24:00:00"),
    [TYPE_TIMESTAMP] = timestamps,
    [TYPE_TIMESTAMPTZ] = timestamps,
    [TYPE_INTERVAL] =
        LIST("0", "1 mon", "30 days", "720 hours", "1 day", "24 hours", "1 year", "360 days",
             "-1 day", "1 day -24 hours", "-1 mon 1 day -00:00:01.5", "1 us", "-1 us",
             "2147483647 mons", "-2147483648 mons", "2147483647 days", "-2147483648 days",
             "9223372036854775807 us", "-9223372036854775807 us"),
    [TYPE_UUID] =
        LIST("00000000-0000-0000-0000-000000000000", "00000000-0000-0000-0000-000000000001",
             "80000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"),
    [TYPE_JSON] = documents,
    [TYPE_JSONB] = documents,
    [TYPE_TIMETZ] = LIST("00:00:00+00", "24:00:00-15:59", "00:00:00+15:59", "12:00:00+02",
                         "10:00:00+00", "23:59:59.999999-03:30", "12:34:56.785+05:45:10"),
    [TYPE_MONEY] = LIST("0", "0.01", "-0.01", "1", "-2.50", "999.99", "$1,000.00", "(7)",
                        "92233720368547758.07", "-92233720368547758.08"),
    [TYPE_INET] =
        LIST("0.0.0.0/0", "0.0.0.0", "10.0.0.0/8", "10.0.0.1/8", "10.0.0.1", "10.1.0.0/16",
             "9.255.255.255/9", "255.255.255.255", "::/0", "::1", "::ffff:1.2.3.4", "::1.2.3.4/100",
             "2001:db8::1/64", "1:0:0:2:0:0:0:3", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"),
    [TYPE_CIDR] = LIST("0.0.0.0/0", "10.0.0.0/8", "10.1", "128", "192.168", "224", "10.0.0.1/32",
                       "::/0", "2001:db8::/32", "::1"),
    [TYPE_BIT] = bit_strings,
    [TYPE_VARBIT] = bit_strings,
};

static void put_characters(Random *random, const char *alphabet, int count, Buf *out)
{
    while (count--)
        buf_put_byte(out, (uint8_t)alphabet[random_below(random, strlen(alphabet))]);
}

static void put_decimal(Random *random, int max_digits, Buf *out)
{
    const char *digits = random_one_in(random, 4) ? "0599" : "0123456789";
    if (random_one_in(random, 3))
        buf_put_byte(out, '-');
    put_characters(random, digits, random_between(random, 1, max_digits), out);
    if (random_one_in(random, 4))
        return;
    buf_put_byte(out, '.');
    put_characters(random, digits, random_between(random, 1, max_digits), out);
}

static void put_float(Random *random, int max_exponent, Buf *out)
{
    if (random_one_in(random, 2)) {
        put_decimal(random, 8, out);
        return;
    }
    int exponent = random_one_in(random, 2) ? random_between(random, -60, 60)
                                            : random_between(random, -max_exponent, max_exponent);
    buf_printf(out, "%.17g", ldexp((double)random_signed(random, 54), exponent));
}

static void put_text(Random *random, Buf *out)
{
    static const char *const pieces[] = { "a", "a", "b", "c", "B",  "0", " ",
                                          " ", "%", "_", "é", "語", "😀" };

    for (int count = random_between(random, 0, 8); count; count--)
        buf_put_str(out, RANDOM_PICK(random, pieces));
}

static void put_date(Random *random, Buf *out)
{
    static const int lengths[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };

    int year = random_one_in(random, 5) ? random_between(random, 1, 12000)
                                        : random_between(random, 1890, 2050);
    int month = random_between(random, 1, 12);
    buf_printf(out, "%04d-%02d-%02d", year, month, random_between(random, 1, lengths[month - 1]));
}

static void put_time(Random *random, Buf *out)
{
    int second = random_between(random, 0, 86399);
    buf_printf(out, "%02d:%02d:%02d", second / 3600, second / 60 % 60, second % 60);
    if (random_one_in(random, 2)) {
        buf_put_byte(out, '.');
        put_characters(random, "0123456789", random_between(random, 1, 6), out);
    }
}

static void put_interval(Random *random, Buf *out)
{
    if (random_one_in(random, 2))
        buf_printf(out, "%" PRId64 " mons ", random_signed(random, 10));
    if (random_one_in(random, 2))
        buf_printf(out, "%" PRId64 " days ", random_signed(random, 12));
    buf_put_byte(out, random_one_in(random, 3) ? '-' : '+');
    put_time(random, out);
}

/* Few keys and scalars, so that they repeat. One string is long enough to widen jsonb's bounds. */
static void put_json(Random *random, int depth, Buf *out)
{
    static const char *const keys[] = { "a", "b", "c", "aa", "0", "", "é", "\\u0061" };
    static const char *const scalars[] = { "null", "true", "false",    "0",     "1",    "1.0",
                                           "-2.5", "1e3",  "\"a\\n\"", "\"a\"", "\"b\"" };

    if (depth == 0 || random_one_in(random, 4)) {
        if (random_one_in(random, 20))
            buf_printf(out, "\"%*s\"", random_between(random, 220, 260), "");
        else
            buf_put_str(out, RANDOM_PICK(random, scalars));
        return;
    }
    bool object = random_one_in(random, 2);
    buf_put_byte(out, object ? '{' : '[');
    for (int count = random_between(random, 0, 4); count; count--) {
        if (object)
            buf_printf(out, "\"%s\":", RANDOM_PICK(random, keys));
        put_characters(random, " \n", random_between(random, 0, 1), out);
        put_json(random, depth - 1, out);
        buf_put_str(out, count > 1 ? "," : "");
    }
    buf_put_byte(out, object ? '}' : ']');
}

/* Few different octets, so that networks contain each other. */
static void put_network(Random *random, bool has_host, Buf *out)
{
    static const int octets[] = { 0, 0, 1, 10, 128, 255 };

    bool is_v6 = random_one_in(random, 3);
    int count = is_v6 ? 8 : 4, kept = random_between(random, 0, count);
    for (int i = 0; i < count; i++) {
        buf_put_str(out, i == 0 ? "" : is_v6 ? ":" : ".");
        buf_printf(out, "%d", has_host || i < kept ? RANDOM_PICK(random, octets) : 0);
    }
    buf_printf(out, "/%d", random_between(random, kept * (is_v6 ? 16 : 8), is_v6 ? 128 : 32));
}

static void put_literal(TypeId type, Random *random, Buf *out)
{
    switch (type) {
    case TYPE_BOOL:
        put_characters(random, "tf", 1, out);
        break;
    case TYPE_INT2:
    case TYPE_INT4:
    case TYPE_INT8:
        buf_printf(out, "%" PRId64,
                   random_signed(random, type == TYPE_INT2   ? 16
                                         : type == TYPE_INT4 ? 32
                                                             : 64));
        break;
    case TYPE_FLOAT4:
    case TYPE_FLOAT8:
        put_float(random, type == TYPE_FLOAT4 ? 70 : 960, out);
        break;
    case TYPE_NUMERIC:
        put_decimal(random, random_one_in(random, 3) ? 30 : 8, out);
        if (random_one_in(random, 8))
            buf_printf(out, "e%d", random_between(random, -30, 30));
        break;
    case TYPE_BYTEA:
        buf_put_str(out, "\\x");
        put_characters(random, "00012af", 2 * random_between(random, 0, 6), out);
        break;
    case TYPE_DATE:
        put_date(random, out);
        break;
    case TYPE_TIME:
        put_time(random, out);
        break;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        put_date(random, out);
        buf_put_byte(out, ' ');
        put_time(random, out);
        if (type == TYPE_TIMESTAMPTZ && random_one_in(random, 2))
            buf_printf(out, "%+03d", random_between(random, -12, 14));
        break;
    case TYPE_INTERVAL:
        put_interval(random, out);
        break;
    case TYPE_UUID:
        put_characters(random, "0123456789abcdef", 32, out);
        break;
    case TYPE_JSON:
    case TYPE_JSONB:
        put_json(random, random_between(random, 1, 3), out);
        break;
    case TYPE_TIMETZ:
        put_time(random, out);
        buf_printf(out, "%+03d", random_between(random, -12, 14));
        break;
    case TYPE_MONEY:
        put_decimal(random, 8, out);
        break;
    case TYPE_INET:
    case TYPE_CIDR:
        put_network(random, type == TYPE_INET, out);
        break;
    case TYPE_BIT:
    case TYPE_VARBIT:
        put_characters(random, "01", random_between(random, 2, 9), out);
        break;
    default:
        put_text(random, out);
    }
}

const char *const *literal_boundaries(TypeId type)
{
    return boundaries[type];
}

const char *literal_random(TypeId type, Random *random, Arena *arena)
{
    Buf text = { 0 };
    put_literal(type, random, &text);
    const char *literal = arena_string(arena, buf_bytes(&text));
    buf_free(&text);
    return literal;
}

const char *literal_any(TypeId type, Random *random, Arena *arena)
{
    if (!random_one_in(random, 4))
        return literal_random(type, random, arena);
    size_t count = 1;
    while (boundaries[type][count])
        count++;
    return boundaries[type][random_below(random, count)];
}

static void put_element(const char *text, Buf *out)
{
    buf_put_byte(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buf_put_byte(out, '\\');
        buf_put_byte(out, (uint8_t)*text);
    }
    buf_put_byte(out, '"');
}

const char *const *literal_arrays(const char *const *elements, Arena *arena)
{
    /* a and b are the first two elements, z is the last, and * is all of them. */
    static const char *const shapes[] = {
        "{}",
        "{a}",
        "{NULL}",
        "{a,b}",
        "[0:1]={a,b}",
        "{*}",
        "{b,NULL,z,b}",
        "{{a,b}}",
        "{{a},{b}}",
        "{{a,z},{b,NULL}}",
        "[-1:-1][0:1]={{a,b}}",
        "{{{a,b}}}",
    };
    size_t count = 2;
    while (elements[count])
        count++;
    const char **literals = ARENA_NEW(arena, const char *, COUNT_OF(shapes) + 1);
    Buf text = { 0 };
    for (size_t i = 0; i < COUNT_OF(shapes); i++, text.len = 0) {
        for (const char *at = shapes[i]; *at; at++) {
            for (size_t n = 0; *at == '*' && n < count; n++) {
                buf_put_str(&text, n ? "," : "");
                put_element(elements[n], &text);
            }
            if (strchr("abz", *at))
                put_element(elements[*at == 'z' ? count - 1 : *at == 'b'], &text);
            else if (*at != '*')
                buf_put_byte(&text, (uint8_t)*at);
        }
        literals[i] = arena_string(arena, buf_bytes(&text));
    }
    buf_free(&text);
    return literals;
}
