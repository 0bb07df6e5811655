/* Tests each representation of each type against the value that PostgreSQL would print for it. */
#include "unit/cdc/fixture.h"

typedef struct Case {
    const char *type;
    const char *json;
    const char *expected; /* the text, or "!" and words of the error */
    const char *schema;   /* the members of the field's schema, if the event has one */
} Case;

#define NAMED(type, name) "'type':'" type "','name':'io.debezium." name "'"
#define CONNECT(type, name) "'type':'" type "','name':'org.apache.kafka.connect.data." name "'"
#define DECIMAL(scale) CONNECT("bytes", "Decimal") ",'parameters':{'scale':'" scale "'}"

static bool holds(const Case *test, const char *outcome, Arena *arena)
{
    if (test->expected[0] == '!')
        return strncmp(outcome, "error: field \"v\"", 16) == 0 &&
               strstr(outcome, test->expected + 1);
    return strcmp(outcome, arena_printf(arena, "insert (%s)", test->expected)) == 0 ||
           strcmp(outcome, arena_printf(arena, "insert (\"%s\")", test->expected)) == 0;
}

static void check(SourceDef options, const Case *cases, size_t count)
{
    Arena arena = { 0 };
    int failures = 0;
    for (const Case *test = cases; test < cases + count; test++) {
        Fixture *fixture = fixture_new(arena_printf(&arena, "v %s", test->type));
        options.schema = fixture->source.schema;
        fixture->source = options;
        const char *event = arena_printf(&arena, "{'after':{'v':%s},'op':'c'}", test->json);
        if (test->schema)
            event = arena_printf(&arena,
                                 "{'schema':{'fields':[{'fields':[{%s,'field':'v'}],"
                                 "'field':'after'}]},'payload':%s}",
                                 test->schema, event);
        const char *outcome = fixture_decode(fixture, "", event);
        if (!holds(test, outcome, &arena)) {
            print_error("%s %s: expected %s, got %s\n", test->type, test->json, test->expected,
                        outcome);
            failures++;
        }
        fixture_free(fixture);
    }
    arena_free(&arena);
    assert_int_equal(failures, 0);
}

#define CHECK(options, ...)                                                                        \
    do {                                                                                           \
        static const Case cases[] = { __VA_ARGS__ };                                               \
        check((SourceDef){ options }, cases, COUNT_OF(cases));                                     \
    } while (0)
#define DEFAULTS .topic = NULL
#define BARE(type, json, expected)                                                                 \
    {                                                                                              \
        type, json, expected, NULL                                                                 \
    }

/* clang-format off */

#define ARRAY(items) "'type':'array','items':{" items "}"

static void arrays(void **state)
{
    (void)state;
    CHECK(DEFAULTS,
          BARE("int4[]", "[]", "{}"),
          BARE("int4[]", "[ 1, null ,-3 ]", "{1,NULL,-3}"),
          BARE("int4[]", "[95,95,100]", "{95,95,100}"),
          BARE("int2[]", "[1,32768]", "!element 2: value 32768 is out of range"),
          BARE("int4[]", "[[1]]", "!element 1: cannot read an array as integer"),
          BARE("int4[]", "1", "!cannot read an integer as integer[]"),
          BARE("date[]", "1", "!cannot read an integer as date[]"),
          BARE("text[]", "'{a}'", "!cannot read a string as text[]"),
          BARE("jsonb[]", "'[]'", "!cannot read a string as jsonb[]"),
          BARE("bytea[]", "'AA=='", "!cannot read bytes as bytea[]"),
          BARE("text[]", "['__debezium_unavailable_value','a']", "{__debezium_unavailable_value,a}"),
          BARE("varchar(1)[]", "['a','bc']", "!too long"),
          BARE("numeric(5,2)[]", "['AJY=']", "{1.50}"),
          BARE("time(3)[]", "[1000]", "{00:00:01}"),
          { "numeric(5,2)[]", "['Dw==']", "{1.50}", ARRAY(DECIMAL("1")) },
          { "time[]", "[1000]", "{00:00:01}", ARRAY(NAMED("int32", "time.Time")) });
}

static void booleans_and_integers(void **state)
{
    (void)state;
    CHECK(DEFAULTS,
          BARE("bool", "true", "t"),
          BARE("bool", "0", "f"),
          BARE("bool", "1", "t"),
          BARE("bool", "2", "!out of range"),
          BARE("bool", "'t'", "!cannot read a string"),
          BARE("int2", "-32768", "-32768"),
          BARE("int2", "32768", "!out of range"),
          BARE("int2", "true", "1"),
          BARE("int4", "2147483648", "!out of range"),
          BARE("int4", "-0", "0"),
          BARE("int4", "2.5", "!excess_digits"),
          BARE("int4", "2.0", "2"),
          BARE("int4", "1e3", "1000"),
          BARE("int4", "'12'", "!decimal_handling"),
          BARE("int4", "[1]", "!an array"),
          BARE("int8", "9007199254740993", "9007199254740993"),
          BARE("int8", "-9223372036854775808", "-9223372036854775808"),
          BARE("int8", "9223372036854775808", "!out of range"),
          BARE("int8", "18446744073709551617", "!out of range"),
          { "int8", "'AP//////////'", "!out of range", DECIMAL("0") },
          { "int8", "'BNI='", "1234", DECIMAL("0") },
          { "int8", "5", "!holds a timestamp", NAMED("int64", "time.MicroTimestamp") },
          { "int4", "2023", "2023", NAMED("int32", "time.Year") },
          { "int4", "null", "", "'type':'int32','default':42" });
}

static void floats(void **state)
{
    (void)state;
    CHECK(DEFAULTS,
          BARE("float8", "0.1", "0.1"),
          BARE("float8", "1", "1"),
          BARE("float8", "-0.0", "-0"),
          BARE("float8", "-0", "-0"),
          BARE("float8", "1.0E-5", "1e-05"),
          BARE("float8", "'NaN'", "NaN"),
          BARE("float8", "'-Infinity'", "-Infinity"),
          BARE("float8", "1e999", "!out of range"),
          BARE("float4", "'Infinity'", "Infinity"),
          BARE("float4", "3.140000104904175", "3.14"),
          BARE("float4", "16777217", "!excess_digits"),
          BARE("float4", "0.30000000000000004", "!excess_digits"),
          BARE("float8", "9007199254740993", "!excess_digits"),
          BARE("float4", "3.4e+38", "3.4e+38"),
          BARE("float4", "3.5e+38", "!out of range"),
          { "float8", "'BNI='", "12.34", DECIMAL("2") });
}

static void decimals(void **state)
{
    (void)state;
    CHECK(DEFAULTS,
          BARE("numeric(10,2)", "'BNI='", "12.34"),
          BARE("numeric(10,2)", "'+y4='", "-12.34"),
          BARE("numeric(10,2)", "'AIA='", "1.28"),
          BARE("numeric(10,2)", "'\\/w=='", "-0.01"),
          BARE("numeric(10,2)", "'AA=='", "0.00"),
          BARE("numeric(10,2)", "'nA=='", "-1.00"),
          BARE("numeric(10,2)", "'f/////////8='", "!overflow"),
          BARE("numeric(10,2)", "'12.34'", "!decimal_handling"),
          BARE("numeric(10,2)", "''", "!no bytes"),
          BARE("numeric(10,2)", "7", "7.00"),
          BARE("numeric(10,2)", "1.005", "!excess_digits"),
          BARE("numeric(10,2)", "1.000", "1.00"),
          BARE("numeric(10,3)", "3.140000104904175", "3.140"),
          BARE("numeric(10,3)", "3.140000104904176", "!excess_digits"),
          BARE("numeric(5,-2)", "550", "!excess_digits"),
          BARE("numeric(5,1)[]", "[1.5,1.25]", "!excess_digits"),
          BARE("numeric(5,-2)", "'BQ=='", "500"),
          BARE("numeric(50,0)", "'AQAAAAAAAAAAAAAAAAAAAAA='", "340282366920938463463374607431768211456"),
          BARE("numeric", "22222222222222223000000.1234567890", "22222222222222223000000.1234567890"),
          BARE("numeric", "1.25E+3", "1250"),
          BARE("numeric", "'1234'", "!decimal_handling"),
          BARE("numeric", "{'scale':1,'value':'/w=='}", "-0.1"),
          BARE("numeric", "{'value':'BQ==','scale':-2}", "500"),
          BARE("numeric", "{'scale':99999999999,'value':'BQ=='}", "!scale"),
          BARE("numeric", "{'scale':1}", "!an object"),
          { "numeric(10,2)", "'BNI='", "!excess_digits", DECIMAL("3") },
          { "numeric(10,2)", "12.34", "12.34", DECIMAL("2") },
          { "numeric", "'AP//////////'", "18446744073709551615", DECIMAL("0") },
          { "numeric(10,2)", "'1234'", "1234.00", "'type':'string'" },
          { "numeric(10,2)", "'BNI='", "!no scale", CONNECT("bytes", "Decimal") },
          { "numeric(10,2)", "'BNI='", "!cannot read bytes", "'type':'bytes'" },
          { "text", "'BNI='", "!cannot read a decimal", DECIMAL("2") });
    CHECK(.decimal_handling = DECIMAL_STRING,
          BARE("numeric(10,2)", "'1234'", "1234.00"),
          BARE("numeric", "'NAN'", "NaN"),
          BARE("numeric", "'POSITIVE_INFINITY'", "Infinity"),
          BARE("numeric", "'NEGATIVE_INFINITY'", "-Infinity"),
          BARE("numeric", "'BNI='", "!decimal_handling"),
          { "numeric", "'BNI='", "12.34", DECIMAL("2") });
    CHECK(.decimal_handling = DECIMAL_DOUBLE,
          BARE("numeric(10,2)", "12.3", "12.30"),
          BARE("numeric(10,2)", "'NaN'", "NaN"),
          BARE("numeric(10,2)", "'1234'", "!decimal_handling"));
}

static void text_and_bytes(void **state)
{
    (void)state;
    CHECK(DEFAULTS,
          BARE("text", "'é\\u00e9\\u20AC\\uD83D\\ude00\\t\\/'", "éé€😀\t/"),
          BARE("text", "'a\\u0000b'", "!NUL"),
          BARE("text", "'\\ud83d'", "!surrogate"),
          BARE("text", "'\\ude00\\ud83d'", "!surrogate"),
          BARE("text", "'\xc3('", "!invalid UTF-8"),
          BARE("text", "'\xed\xa0\x80'", "!invalid UTF-8"),
          BARE("text", "5", "!cannot read an integer"),
          BARE("varchar(2)", "'éé'", "éé"),
          BARE("varchar(2)", "'abc'", "!too long"),
          BARE("bpchar(3)", "'a'", "a  "),
          BARE("uuid", "'123E4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"),
          BARE("uuid", "'123'", "!uuid"),
          BARE("json", "' [1e2 ]'", " [1e2 ]"),
          BARE("jsonb", "' [1e2 ]'", "[100]"),
          { "jsonb", "'[true]'", "[true]", NAMED("string", "data.Json") },
          BARE("json", "'[1,'", "!invalid input syntax for type json"),
          BARE("jsonb", "'\\'\\\\u0000\\''", "!unsupported Unicode escape"),
          BARE("jsonb", "[1]", "[1]"),
          BARE("varchar(2)", "'ab '", "!too long"),
          BARE("bytea", "'AP/+'", "\\\\x00fffe"),
          BARE("bytea", "''", "\\\\x"),
          BARE("bytea", "'AP_-'", "!binary_handling"),
          BARE("bytea", "'AAA'", "!base64"),
          BARE("bytea", "'A=AA'", "!base64"),
          { "bytea", "'00ff'", "!binary_handling", "'type':'string'" });
    CHECK(.binary_handling = BINARY_HEX,
          BARE("bytea", "'00fF'", "\\\\x00ff"),
          BARE("bytea", "'00f'", "!binary_handling"),
          { "bytea", "'00ff'", "\\\\x00ff", "'type':'string'" },
          { "bytea", "'AP8='", "\\\\x00ff", "'type':'bytes'" });
    CHECK(.binary_handling = BINARY_BASE64, BARE("bytea", "'AP/+'", "\\\\x00fffe"));
    CHECK(.binary_handling = BINARY_BASE64_URL_SAFE,
          BARE("bytea", "'AP_-'", "\\\\x00fffe"),
          BARE("bytea", "'AP8'", "\\\\x00ff"),
          BARE("bytea", "'AP/+'", "!binary_handling"));
}

static void times_as_counts(void **state)
{
    (void)state;
    CHECK(DEFAULTS,
          BARE("date", "19439", "2023-03-23"),
          BARE("date", "-719163", "0001-12-31 BC"),
          BARE("date", "2146033979", "infinity"),
          BARE("date", "-2147472692", "infinity"),
          BARE("date", "-2147472691", "-infinity"),
          BARE("date", "-9223372036854775808", "!out of range"),
          BARE("time", "86400000000", "24:00:00"),
          BARE("time", "-5400000000", "!out of range"),
          BARE("time(3)", "36803000", "10:13:23"),
          BARE("time(3)", "36803000000", "!time_precision"),
          BARE("timestamp", "86400000000", "1970-01-02 00:00:00"),
          BARE("timestamp", "-1", "1969-12-31 23:59:59.999999"),
          BARE("timestamp", "9223372036854775807", "infinity"),
          BARE("timestamp", "-9223372036854775808", "-infinity"),
          BARE("timestamp", "9223372036825200000", "infinity"),
          BARE("timestamp", "-9223372036832400000", "-infinity"),
          BARE("timestamp", "9223372036825200", "2262-04-11 23:47:16.8252"),
          BARE("timestamp(3)", "1500", "1970-01-01 00:00:01.5"),
          BARE("timestamp(3)", "9223372036825200", "infinity"),
          BARE("timestamp(3)", "-9223372036832400", "-infinity"),
          BARE("timestamp(3)", "9223372036825200000", "infinity"),
          BARE("timestamp(3)", "9000000000000000000", "!time_precision"),
          BARE("timestamp(4)", "1500", "1970-01-01 00:00:00.0015"),
          BARE("timestamptz", "1500", "!cannot read an integer"),
          BARE("interval", "-5400000000", "-01:30:00"),
          { "timestamp", "1500", "1970-01-01 00:00:01.5", NAMED("int64", "time.Timestamp") },
          { "timestamp", "1500", "1970-01-01 00:00:01.5", CONNECT("int64", "Timestamp") },
          { "timestamp", "1600", "!excess_digits", NAMED("int64", "time.NanoTimestamp") },
          { "timestamp(0)", "1600000", "!excess_digits", NAMED("int64", "time.MicroTimestamp") },
          { "timestamp", "1500", "!cannot read an integer", "'type':'int64'" },
          { "time", "1500", "!holds a date", NAMED("int32", "time.Date") },
          { "timestamp", "1", "1970-01-02 00:00:00", NAMED("int32", "time.Date") },
          { "time", "-1", "!as interval", NAMED("int64", "time.MicroTime") },
          { "interval", "1.5E6", "00:00:01.5", NAMED("double", "time.MicroDuration") },
          { "interval", "3020399500000", "838:59:59.5", NAMED("int64", "time.MicroTime") });
    CHECK(.time_precision = TIME_ADAPTIVE_MICROSECONDS,
          BARE("time(3)", "1000000", "00:00:01"),
          BARE("timestamp(3)", "1000", "1970-01-01 00:00:01"));
    CHECK(.time_precision = TIME_CONNECT,
          BARE("time", "1000", "00:00:01"),
          BARE("timestamp", "1000", "1970-01-01 00:00:01"));
    CHECK(.time_precision = TIME_MICROSECONDS, BARE("timestamp(3)", "1000000", "1970-01-01 00:00:01"));
    CHECK(.time_precision = TIME_NANOSECONDS,
          BARE("time", "1000000000", "00:00:01"),
          BARE("timestamp", "-2000", "1969-12-31 23:59:59.999998"),
          BARE("timestamp", "9223372036854775807", "infinity"));
}

static void times_as_text(void **state)
{
    (void)state;
    CHECK(.time_precision = TIME_ISOSTRING,
          BARE("date", "'2024-03-01Z'", "2024-03-01"),
          BARE("date", "'2023-02-29Z'", "!ISO 8601"),
          BARE("date", "'+999999999-01-01Z'", "!out of range"),
          BARE("time", "'10:00:00.25Z'", "10:00:00.25"),
          BARE("time", "'10:00:00+02:00'", "!ISO 8601"),
          BARE("timestamp", "'2024-03-01T10:00:00.25Z'", "2024-03-01 10:00:00.25"),
          BARE("timestamp", "5", "!time_precision"),
          BARE("timestamptz", "'2024-03-01T10:00:00.123456000+05:30'", "2024-03-01 04:30:00.123456+00"),
          BARE("timestamptz", "'2024-03-01T10:00:00.1234567Z'", "!excess_digits"),
          BARE("interval", "'P0Y0M0DT0H0M0.0000001S'", "!excess_digits"),
          BARE("date", "'+5877611-06-21Z'", "infinity"),
          BARE("timestamp", "'-292275055-05-16T23:00:00Z'", "-infinity"),
          BARE("timestamptz", "'2024-03-01T23:30-01:00'", "2024-03-02 00:30:00+00"),
          BARE("timestamptz", "'-0043-03-15T12:00:00Z'", "0044-03-15 12:00:00+00 BC"),
          BARE("timestamptz", "'+12345-01-02T03:04:05Z'", "12345-01-02 03:04:05+00"),
          BARE("timestamptz", "'+999999999-01-02T03:04:05Z'", "!out of range"),
          BARE("timestamptz", "'2024-03-01T10:00:00'", "!ISO 8601"),
          BARE("timestamptz", "'infinity'", "infinity"),
          BARE("timestamptz", "'-infinity'", "-infinity"),
          BARE("timestamptz", "'now'", "!ISO 8601"),
          BARE("interval", "'P0Y-2M3DT0H0M1.5S'", "-2 mons +3 days 00:00:01.5"),
          BARE("interval", "'P1Y2M3DT-4H-5M-0.25S'", "1 year 2 mons 3 days -04:05:00.25"));
}

static void rounding_on_request(void **state)
{
    (void)state;
    CHECK(.rounds_excess_digits = true,
          BARE("int4", "2.5", "3"),
          BARE("float4", "16777217", "1.6777216e+07"),
          BARE("numeric(10,2)", "1.005", "1.01"),
          BARE("varchar(2)", "'abc'", "!too long"),
          BARE("timestamptz", "'2024-03-01T10:00:00.123456789Z'", "2024-03-01 10:00:00.123457+00"),
          { "timestamp", "-1600", "1969-12-31 23:59:59.999998", NAMED("int64", "time.NanoTimestamp") },
          { "timestamp(0)", "1600000", "1970-01-01 00:00:02", NAMED("int64", "time.MicroTimestamp") });
}

#define DAY "'year':2024,'month':2,'day':29"
#define CLOCK "'hour':1,'minute':2,'second':3,'nanos':250000000"

static void times_in_parts(void **state)
{
    (void)state;
    CHECK(.time_precision = TIME_STRUCTURED,
          BARE("date", "{" DAY ",'specialValue':null}", "2024-02-29"),
          BARE("date", "{'year':2023,'month':2,'day':29}", "!out of range"),
          BARE("date", "{'year':2023,'month':0,'day':0}", "!out of range"),
          BARE("date", "{'year':null,'specialValue':'NEGATIVE_INFINITY'}", "-infinity"),
          BARE("date", "{" DAY "," CLOCK "}", "!cannot read this object"),
          BARE("time", "{" CLOCK "}", "01:02:03.25"),
          BARE("time", "{" CLOCK ",'offsetSeconds':7200}", "23:02:03.25"),
          BARE("time", "{'hour':1,'nanos':100}", "!excess_digits"),
          BARE("time", "{'hours':10,'minutes':30}", "10:30:00"),
          BARE("time", "{'hours':-1}", "!as interval"),
          BARE("timestamp", "{" DAY "," CLOCK "}", "2024-02-29 01:02:03.25"),
          BARE("timestamp", "5", "!time_precision"),
          BARE("timestamptz", "{" DAY "," CLOCK "}", "!cannot read this object"),
          BARE("timestamptz", "{" DAY "," CLOCK ",'offsetSeconds':-1800}", "2024-02-29 01:32:03.25+00"),
          BARE("interval", "{'years':1,'months':-2,'days':3,'hours':-838,'nanos':-1000}", "10 mons 3 days -838:00:00.000001"),
          BARE("interval", "{'hours':9223372036854775807}", "!out of range"));
}

#define BITS(length) NAMED("bytes", "data.Bits") ",'parameters':{'length':'" length "'}"
#define POINT "{'x':1.5,'y':-2.0,'wkb':'AQI=','srid':null}"

static void types_that_freshet_lacks(void **state)
{
    (void)state;
    CHECK(DEFAULTS,
          { "text", "'AQg='", "100000000001", BITS("12") },
          { "text", "''", "000000000000", BITS("12") },
          { "text", "'BQ=='", "101", BITS("2147483647") },
          { "int4", "'AQg='", "2049", BITS("12") },
          { "numeric", "'//////////8='", "18446744073709551615", BITS("64") },
          { "int8", "'//////////8='", "!out of range", BITS("64") },
          { "bytea", "'AQg='", "\\\\x0801", BITS("12") },
          { "bytea", "'BQ=='", "\\\\x0005", BITS("12") },
          { "bytea", "'AAEA'", "\\\\x0100", BITS("2147483647") },
          BARE("int4", "'AQg='", "!column_encodings"),
          { "numeric", "-1", "18446744073709551615", "'type':'int64','parameters':{'__debezium.source.column.type':'BIGINT UNSIGNED'}" },
          BARE("bytea", POINT, "\\\\x0102"),
          BARE("float8[]", POINT, "{1.5,-2}"),
          BARE("float8[]", "{'wkb':'AQI='}", "!an object"),
          BARE("text", POINT, "!an object"),
          { "float4[]", "[0.5,2.0]", "{0.5,2}", "'name':'io.debezium.data.FloatVector'," ARRAY("'type':'float'") },
          BARE("jsonb", "{'vector':[[1,0.5]]}", "{\"\"vector\"\": [[1, 0.5]]}"));
}

static void invalid_text_can_be_replaced(void **state)
{
    (void)state;
    CHECK(DEFAULTS,
          BARE("text", "'a\\u0000b'", "!invalid_text"),
          BARE("text", "'\\ud83d'", "!invalid_text"),
          BARE("text", "'\xff'", "!invalid_text"),
          BARE("jsonb", "'\\'\\\\u0000\\''", "!invalid_text"));
    CHECK(.invalid_text = INVALID_TEXT_REPLACE,
          BARE("text", "'a\\u0000b'", "a\ufffdb"),
          BARE("text", "'\\ud83d\\u0041\\ude00'", "\ufffdA\ufffd"),
          BARE("text", "'é\xc3!\xff'", "é\ufffd!\ufffd"),
          BARE("text[]", "['\\u0000']", "{\ufffd}"),
          BARE("jsonb", "['\\u0000\\ud83d\\ude00\\ud83d']", "[\"\"\ufffd😀\ufffd\"\"]"));
}

/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays),
        cmocka_unit_test(booleans_and_integers),
        cmocka_unit_test(floats),
        cmocka_unit_test(decimals),
        cmocka_unit_test(text_and_bytes),
        cmocka_unit_test(times_as_counts),
        cmocka_unit_test(times_as_text),
        cmocka_unit_test(rounding_on_request),
        cmocka_unit_test(times_in_parts),
        cmocka_unit_test(types_that_freshet_lacks),
        cmocka_unit_test(invalid_text_can_be_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
