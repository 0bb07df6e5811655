/* Lists sample arguments for the time and formatting functions: fields, zones and templates. */
#pragma once

#include <stdlib.h>

#include "expr_samples.h"
#include "freshet/expr/function.h"
#include "freshet/types/delta.h"
#include "support/random.h"

typedef const char *const *Samples;

static const Samples time_fields = SAMPLES(
    "microseconds", "MS", "milliseconds", "second", "min", "mm", "hour", "Day", "week", "months",
    "quarter", "year", "decade", "century", "millennium", "timezone", "timezone_hour",
    "timezone_minute", "dow", "isodow", "doy", "isoyear", "julian", "epoch", "now", "ago", "");

static const Samples time_zones =
    SAMPLES("UTC", "asia/kolkata", "America/New_York", "America/Sao_Paulo", "+05", "-03:30",
            "UTC+3", "EST", "PDT", "AAA3BBB,M3.2.0,M11.1.0", "Nowhere/Else", "");

#define CLOCK_TEMPLATES                                                                            \
    "", "HH HH12 HH24 MI SS MS US SSSS SSSSS AM pm A.M. p.m.", "FF1 FF2 FF3 FF4 FF5 ff6 FMFF3",    \
        "FMHH FMHH24 FMMI fmss FMMS HH24TH SSth MIthSP MISP",                                      \
        "Y,YYY YYYY YYY YY Y CC Q MM WW W DD DDD RM rm|", "FMYYYY FMYY FMCC FMMM FMDDD FMRM|",     \
        "Y,YYYth YYYYTH DDth FMDDTH Qth CCth WWth", "\"YYYY \\\"MM\\\\\" \\\"é\\ FX FM FM- \"DD",  \
        "MONTH Month month MON Mon mon|FMMonth|TMMonth|TMMON", "DAY Day day DY Dy dy|FMDay D Dth", \
        "BC bc A.D. b.c. ID", "TZ tz TZH TZM OF FMOF of tzh"

static const Samples interval_templates = SAMPLES(CLOCK_TEMPLATES);
static const Samples timestamp_templates =
    SAMPLES(CLOCK_TEMPLATES, "IYYY IYY IY I IW IDDD J FMIW FMIDDD IWth Jth iyyy");

static const Samples time_texts = SAMPLES(
    "", " ", "2024-02-29", "2023-02-29", "2024-03-10 02:30:00", "2024-11-03 01:30:00.25",
    "2024-01-31 12:34:56.789012 -03:30", "2024-01-31T23:59:59.9999+05", "2024-01-31 24:00:00",
    "20240131", "240131123456", "2024131", "  2024 /  1 / 5", "2024--01", "-44-03-15", "0000-00-00",
    "44-03-15 BC", "5 Dec 69", "05 december 1970", "Sunday, 21st MAY 520", "thu jan 4", "12:05 am",
    "1:2 P.M.", "13:00 PM", "2020 53 7", "2021 366", "2024 1 1", "21 00", "-1 5", "2,024 viii",
    "2460000", "86399", "99999999999", "6000000-01-01", "294277-01-01", "10 16", "10 -5", "02-30",
    "2024-01-31é12", "x");

static const Samples reading_templates =
    SAMPLES("", "YYYY-MM-DD", "yyyy-mm-dd hh24:mi:ss", "YYYY-MM-DD HH24:MI:SS.MS",
            "YYYY-MM-DD HH24:MI:SS.US TZH:TZM", "YYYY-MM-DD\"T\"HH24:MI:SS.FF2TZH", "YYYYMMDD",
            "YYMMDDHH24MISS", "FMYYYYMMDD", "FXYYYY-MM-DD", "FX YYYY MM", "YYYY  MM", "YYYYxMMxDD",
            "YYYY\"-\"MM", "YYYY-MM-DD BC", "DD Mon YY", "DD Month YYYY", "Day, DDth MONTH YYY",
            "Dy mon DD", "HH:MI AM", "HH12:MI a.m.", "IYYY IW ID", "IYYY IDDD", "IY IW", "YYYY DDD",
            "YYYY WW D", "YYYY MM W", "YYYY Q", "CC YY", "CC", "Y MM", "Y,YYY RM", "J", "SSSS",
            "DDD", "HH24 TZH", "MM-DD", "YYYY IW", "MM MM", "YYYY TZ", "YYYY OF", "SSFF3");

static const Samples number_templates =
    SAMPLES("", "9", "999", "0999", "9099", "999.99", "990.00", ".999", "999.", "9,999,999D99",
            "9G999", "FM999", "FM999.99", "FM990.909", "FM9.00", "FM0.", "FM9,999.9", "S999",
            "999S", "9S9.9", "S0.9", "99.9S", "FMS999.9", "FM999.99S", "MI999", "999MI", "FM999MI",
            "PL999", "999.9PL", "SG999", "99SG99", "999PR", "FM999.99PR", "0.9pr", "L999D9", "999L",
            "999TH", "FM99999th", "9.9th", "99V9", "9999V999", "9V0", "RN", "FMrn", "\"no. \"FMRN",
            "9.99EEEE", "9eeee", "99999999999999999999.99999999999999999999",
            "FM9999999999.9999999999", "B999C", "é\"9\"9 9\\\"", "9.9.9", "9V9.9", "S9S", "S9MI",
            "S9PL", "S9SG", "MI9S", "9PR9", "9PR0", "S9PR", "9EEEE9", "FM9EEEE", "9EEEEEEEE");

static const Samples number_texts =
    SAMPLES("", " ", "0", "12", "-12", "+12", " 485", "485-", "48.5+", "<485>", "1,234.567",
            "-1,234,567.8", "$12.5", "12 34", "- 5", ".5", "5.", "-.01", "1.2.3", "12th", "é91",
            "12345678901234567890.12", "x");

/* In the order year, month, day, hour, minute, second and zone. */
static const Samples date_parts[] = {
    SAMPLES("2024", "1900", "1", "0", "-1", "-4714", "5874897", "5874898", "-2147483648"),
    SAMPLES("0", "1", "2", "11", "12", "13"),
    SAMPLES("0", "1", "23", "24", "29", "31", "32"),
    SAMPLES("-1", "0", "23", "24", "25"),
    SAMPLES("-1", "0", "59", "60"),
    SAMPLES("-0.1", "0", "1.2345675", "59.9999999", "60", "60.1", "NaN", "Infinity", "1e300"),
};
static const Samples timestamp_parts[] = {
    SAMPLES("2024", "-44", "294277", "5874899"),
    SAMPLES("3", "11"),
    SAMPLES("3", "10", "31"),
    SAMPLES("1", "2", "24"),
    SAMPLES("0"),
    SAMPLES("0", "60"),
};
static const Samples zoned_timestamp_parts[] = {
    SAMPLES("2024"),
    SAMPLES("3"),
    SAMPLES("10"),
    SAMPLES("2"),
    SAMPLES("30"),
    SAMPLES("0.5"),
    SAMPLES("America/New_York", "PST", "+05", "-0330", "+1:2:3", "+16", "5", "+5x", "UTC+3", "x"),
};
static const Samples interval_parts[] = {
    SAMPLES("-178956969"),
    SAMPLES("11"),
    SAMPLES("-3"),
    SAMPLES("0", "40"),
    SAMPLES("2147483647"),
    SAMPLES("-61"),
    SAMPLES("0", "-1.0000015", "1e9", "NaN", "Infinity"),
};

/* For the functions with too many arguments to combine every sample. */
static const Samples few_intervals = SAMPLES("0", "1 day", "-1 hour", "300000 years");
static const Samples few_clocks = SAMPLES("00:00", "01:00", "12:00", "24:00");
static const Samples few_timestamps =
    SAMPLES("2024-03-09 12:00", "2024-03-10 12:00", "2024-03-10 12:30", "infinity");

static inline Samples few_times(TypeId type)
{
    return type == TYPE_INTERVAL ? few_intervals : type == TYPE_TIME ? few_clocks : few_timestamps;
}

static inline bool is_named(const Function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

static inline Samples time_part_samples(const Function *function, size_t index)
{
    if (is_named(function, "make_date") || is_named(function, "make_time"))
        return date_parts[index + (function->result == TYPE_TIME ? 3 : 0)];
    if (is_named(function, "make_timestamp") || is_named(function, "make_timestamptz"))
        return (function_arg_count(function) == 7 ? zoned_timestamp_parts : timestamp_parts)[index];
    if (is_named(function, "make_interval"))
        return interval_parts[index];
    if (is_named(function, "overlaps") || (is_named(function, "date_bin") && index == 2))
        return few_times(function->args[index]);
    return NULL;
}

/* Returns the samples for an argument, or NULL if the general samples of its type will do. */
static inline Samples time_samples(const Function *function, size_t index)
{
    if (time_part_samples(function, index) || function->args[index] != TYPE_TEXT)
        return time_part_samples(function, index);
    if (is_named(function, "extract") || is_named(function, "date_part") ||
        is_named(function, "date_trunc"))
        return index == 0 ? time_fields : time_zones;
    if (is_named(function, "timezone"))
        return time_zones;
    if (is_named(function, "to_date") || is_named(function, "to_timestamp"))
        return index == 0 ? time_texts : reading_templates;
    if (is_named(function, "to_number"))
        return index == 0 ? number_texts : number_templates;
    if (!is_named(function, "to_char"))
        return NULL;
    TypeId type = function->args[0];
    return type == TYPE_INTERVAL                                ? interval_templates
           : type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ ? timestamp_templates
                                                                : number_templates;
}

/*
 * Replaces a list of templates by templates of random patterns. Any other list is returned
 * unchanged.
 */
static inline Samples random_templates(Samples samples_given, Random *random, Arena *arena)
{
    enum { COUNT = 100 };
    static const char *const of_numbers[] = { "9",  "9",  "9",  "99", "999", "0", "00",
                                              ".",  "D",  ",",  "FM", "FM",  "S", "MI",
                                              "PL", "SG", "PR", "L",  "th",  " " };
    static const char *const of_times[] = { "YYYY", "YY",  "MM", "DD", "DDD", "Mon", "HH24", "HH",
                                            "MI",   "SS",  "MS", "CC", "WW",  "W",   "FM",   "FX",
                                            "TH",   "TZH", "-",  "-",  " ",   " ",   ":",    "x" };
    bool for_numbers = samples_given == number_templates;
    if (!for_numbers && samples_given != reading_templates && samples_given != timestamp_templates)
        return samples_given;
    const char **templates = ARENA_NEW(arena, const char *, COUNT + 1);
    for (size_t i = 0; i < COUNT; i++) {
        templates[i] = "";
        for (int left = random_between(random, 1, 7); left; left--)
            templates[i] = arena_printf(arena, "%s%s", templates[i],
                                        for_numbers ? RANDOM_PICK(random, of_numbers)
                                                    : RANDOM_PICK(random, of_times));
    }
    return templates;
}

/* Whether Freshet's outcome is one of those that differ from PostgreSQL's by design. */
static inline bool time_outcome_may_differ(const Expr *expr, const Delta *input, size_t row,
                                           const char *outcome, const char *postgres)
{
    if (!expr->function)
        return false;
    /* PostgreSQL's message can quote half of a character. */
    if (strstr(postgres, "\xc3\" for "))
        return bytes_starts_with(bytes_str(outcome), bytes_str("invalid value"));
    /* PostgreSQL lets V shift an integer out of its 32 bits. */
    if (is_named(expr->function, "to_char") && expr->args[0]->type.id == TYPE_INT4)
        return strcmp(outcome, "integer out of range") == 0 &&
               llabs(input->columns[0][row].i) > INT32_MAX / 1000 &&
               memchr(input->columns[1][row].data, 'V', input->columns[1][row].len);
    /* PostgreSQL converts the date, which may fail, before it sees that the field is NULL. */
    return is_named(expr->function, "date_part") && expr->args[1]->type.id == TYPE_DATE &&
           input->columns[0][row].null && strcmp(outcome, "NULL") == 0;
}
