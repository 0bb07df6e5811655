/* Lists boundary values of each type, as literals. */
#pragma once

#include "freshet/types/type.h"

#define SAMPLES(...) ((const char *const[]){ __VA_ARGS__, NULL })

#define TEXT_SAMPLES                                                                               \
    "", " ", "a", "a  ", "A", "abc", "a%", "%c", "_b%", "%_", "a\\", "%\\", "\\%", "%", "#%\\#",   \
        "#", "é", "ÉßİǅȺσς", "_", "12", " 1.50 ", "true", "2024-03-10 02:30"

#define TIMESTAMP_SAMPLES                                                                          \
    "2000-01-01 00:00", "1999-12-31 23:59:59.999999", "2024-01-31 12:34:56.789012",                \
        "2024-02-29 02:30", "2024-03-09 02:30", "2024-03-10 02:30", "2024-11-02 01:30",            \
        "2024-11-03 01:30-04", "2024-11-03 01:30-05", "1883-11-18 11:59:30.5", "0001-01-01 00:00", \
        "0001-12-31 23:00 BC", "0101-06-15 12:00 BC", "4714-11-24 12:00 BC", "294276-12-31 12:00", \
        "infinity", "-infinity"

#define JSONB_SAMPLES                                                                              \
    "null", " true ", "false", "\"a\"", "\"\\u00e9\\n\\/\"", "1", "1.0", " -32768.50 ", "1e40",    \
        "1e400", "[]", "[1]", "[[1.00]]", "{}", "{\"a\":null}", "{\"a\":{\"b\":[1]}}",             \
        "[\"a\", 1, null, [1, 2], {\"a\": null, \"b\": 1}, \"a\"]",                                \
        " {\"a\": {\"b\": [1, {\"c\": null}], \"a\": 1e1}, \"12\": \"x\", \"\": [], \"é\": 0} ",   \
        "{\"a\":{\"b\":1},\"abc\":null,\"\\u0061\":\"z\",\"0\":[true]}"

/* Each list ends with a null pointer. */
static const char *const *const samples[TYPE_COUNT] = {
    [TYPE_BOOL] = SAMPLES("true", "false"),
    [TYPE_INT2] = SAMPLES("0", "1", "-1", "2", "-7", "182", "32767", "-32768"),
    [TYPE_INT4] = SAMPLES("0", "1", "-1", "2", "-7", "30", "32768", "46341", "16777217",
                          "2147483647", "-2147483648"),
    [TYPE_INT8] = SAMPLES("0", "1", "-1", "-7", "2147483648", "3037000500", "9007199254740993",
                          "9223372036854775807", "-9223372036854775808"),
    [TYPE_FLOAT4] = SAMPLES("0", "-0", "1", "-1.5", "2.5", "0.1", "32767.5", "2147483648",
                            "3.4028235e38", "1e-45", "NaN", "Infinity", "-Infinity"),
    [TYPE_FLOAT8] = SAMPLES("0", "-0", "1", "-1", "-1.5", "2.5", "0.1", "3", "0.97", "-32768.5",
                            "2147483647.5", "9223372036854775808", "-9223372036854775808", "1e-50",
                            "1.7976931348623157e308", "5e-324", "NaN", "Infinity", "-Infinity"),
    [TYPE_NUMERIC] = SAMPLES("0", "0.00", "1", "1.0", "-1.5", "2.5", "0.001", "999.995", "32767.5",
                             "9223372036854775807", "-92233720368547758.08", "1e40", "1e-50",
                             "-123456789012345678901234567890.123456789", "1e400", "NaN",
                             "Infinity", "-Infinity"),
    [TYPE_TEXT] = SAMPLES(TEXT_SAMPLES),
    [TYPE_VARCHAR] = SAMPLES(TEXT_SAMPLES),
    [TYPE_BPCHAR] = SAMPLES(TEXT_SAMPLES),
    [TYPE_BYTEA] = SAMPLES("", "a", "abc", "a%", "_", "__", "\\x00", "\\xc3a9", "\\x5c", "\\x255c"),
    [TYPE_DATE] = SAMPLES("2000-01-01", "1999-12-31", "2024-01-31", "2024-02-29", "2024-03-10",
                          "2018-11-04", "0001-12-31 BC", "4714-11-24 BC", "294276-12-31",
                          "294277-01-01", "5874897-12-31", "infinity", "-infinity"),
    [TYPE_TIME] = SAMPLES("00:00", "00:00:00.000001", "12:34:56.785", "23:59:59.999999", "24:00"),
    [TYPE_TIMESTAMP] = SAMPLES(TIMESTAMP_SAMPLES),
    [TYPE_TIMESTAMPTZ] = SAMPLES(TIMESTAMP_SAMPLES),
    [TYPE_INTERVAL] = SAMPLES("0", "1 day", "24 hours", "-1 day", "1 mon", "30 days", "-1 mon",
                              "1 mon -1 day 01:02:03.456789", "-13 mons -3 days -25:30:00.5",
                              "0.000001 s", "1234 years 11 mons 29 days", "300000 years",
                              "2000000000 days", "-100000000 years", "2000000000 hours"),
    [TYPE_UUID] =
        SAMPLES("00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
                "ffffffff-ffff-ffff-ffff-ffffffffffff"),
    [TYPE_JSON] = SAMPLES(JSONB_SAMPLES, "{\"a\":1,\"b\":\"\\u0000\"}", "[1,\"\\ud83d\"]",
                          "[1e999999]", "[[0],[1,2],0,[3,4,5]]", "{\"a\":[1],\"z\":[1,2],\"a\":7}"),
    [TYPE_JSONB] = SAMPLES(JSONB_SAMPLES),
};
