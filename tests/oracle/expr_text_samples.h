/* Lists sample arguments for particular functions of text, patterns and numbers. */
#pragma once

#include "expr_samples.h"
#include "freshet/expr/function.h"

#define FULL_LINE "fifty-seven bytes fill one line of base64 text, no more.."

#define SLICING " substr substring overlay split_part "
#define TRIMMING " btrim ltrim rtrim "
#define SEARCHING " replace translate split_part strpos position "
#define MATCHING " ~ ~* !~ !~* regexp_like regexp_match regexp_split_to_array substring "
#define COUNTING " regexp_count regexp_instr regexp_substr regexp_replace "

/* A bit for each argument that a list is for. */
#define AT(index) (1U << (index))
#define AFTER(index) (~0U << ((index) + 1))

typedef struct ArgumentSamples {
    const char *names; /* each between spaces */
    size_t min_args;   /* applies only to overloads with at least this many arguments */
    unsigned places;
    TypeId type;
    const char *const *literals;
} ArgumentSamples;

/*
 * The first entry that fits is used. The more arguments a function has, the shorter its lists are.
 */
static const ArgumentSamples argument_samples[] = {
    { " substring ", 0, AT(2), TYPE_TEXT, SAMPLES("#", "\\", "", "é") },
    { " similar_to_escape ", 0, AT(1), TYPE_TEXT, SAMPLES("#", "\\", "", "é", "%", "##") },
    { " substring ", 3, AT(1), TYPE_TEXT,
      SAMPLES("%", "_b%", "%#\"b_#\"%", "%#\"[a-c]+#\"%", "a*#\"%", "%é\"b%é\"c", "(a|ab)#\"c?#\"%",
              "%\\\"\\d+\\\"%", "(", "a.c") },
    { " similar_to_escape ", 0, AT(0), TYPE_TEXT,
      SAMPLES("", "a%b_(c|d)", "^.$\\", "[%_(]%", "[]%]%", "[^]%]%", "[^^]%", "[[:alpha:]%]%",
              "[\\]%]%", "[#\"]#\"é_", "#\"#\"#\"", "a#", "\\\"a\\\"") },

    { COUNTING, 5, AT(0), TYPE_TEXT, SAMPLES("éab Aab") },
    { COUNTING, 5, AT(1), TYPE_TEXT, SAMPLES("a*", "(a)(x)?") },
    { " regexp_replace ", 5, AT(2), TYPE_TEXT, SAMPLES("<\\1\\&>") },
    { " regexp_replace ", 0, AT(2), TYPE_TEXT, SAMPLES("", "é\\2\\1\\&\\\\1\\0\\9\\x\\") },
    { COUNTING, 0, AT(0), TYPE_TEXT, SAMPLES("", "abcd", "éab Aab\nb") },
    { COUNTING, 0, AT(1), TYPE_TEXT, SAMPLES("", "a|ab", "(a)(x)?", "b*", "^.|.$", "\\m\\w", "(") },
    { COUNTING, 5, AFTER(1), TYPE_TEXT, SAMPLES("i", "g") },
    { COUNTING, 7, AT(2) | AT(3) | AT(4), TYPE_INT4, SAMPLES("1", "2") },
    { COUNTING, 5, AFTER(1), TYPE_INT4, SAMPLES("-1", "0", "1", "2", "3") },
    { COUNTING, 0, AFTER(1), TYPE_INT4, SAMPLES("0", "1", "2", "5", "6", "2147483647") },
    { MATCHING COUNTING, 0, AFTER(1), TYPE_TEXT,
      SAMPLES("", "i", "g", "n", "gic", "wx", "q", "qn", "é") },
    { MATCHING, 0, AT(0), TYPE_TEXT, SAMPLES("", "abcd", "a.c", "Éb 12\nabc ", " a,b ,, c") },
    { MATCHING, 0, AT(1), TYPE_TEXT,
      SAMPLES("", "a.c", "^a", "c $", "2.a", "é", "(a|ab)(c|bcd)?", "(x)?b", " *, *", "\\s*",
              "(\\d+?)(.*)", "[[:upper:]]", "a b # c", "[a", "[[:x:]]") },

    { " repeat lpad rpad ", 0, AT(1), TYPE_INT4, SAMPLES("-2147483648", "-1", "0", "1", "3", "8") },
    { " lpad rpad ", 0, AT(2), TYPE_TEXT, SAMPLES("", "é", "xyé") },
    { " overlay ", 0, AT(0) | AT(1), TYPE_TEXT, SAMPLES("", "é", "abécd") },
    { " overlay ", 0, AT(0) | AT(1), TYPE_BYTEA, SAMPLES("", "\\x00", "abécd") },
    { SLICING, 0, AFTER(0), TYPE_INT4,
      SAMPLES("-2147483648", "-4", "-2", "-1", "0", "1", "2", "4", "2147483647") },
    { SEARCHING TRIMMING, 2, AT(0), TYPE_TEXT,
      SAMPLES("", "a", "aaa", "abcabc", ",a,,é,", "éèaéè", "  a b  ") },
    { SEARCHING TRIMMING, 0, AFTER(0), TYPE_TEXT,
      SAMPLES("", "a", "aa", ",", "ca", "é", "èaé", " b") },
    { " set_byte set_bit ", 0, AT(2), TYPE_INT4, SAMPLES("0", "1", "-1", "427") },
    { " get_bit set_bit ", 0, AT(1), TYPE_INT8, SAMPLES("-1", "0", "7", "8", "13", "4294967296") },
    { " chr ", 0, AT(0), TYPE_INT4,
      SAMPLES("-1", "0", "1", "127", "128", "2048", "55296", "57344", "1114111", "1114112") },
    { " initcap ascii reverse ", 0, AT(0), TYPE_TEXT,
      SAMPLES("", "hELLO wORLD", "o'neil_mc-x 1st", "éa ßa ǆa ٣a", "😀a", "日本a") },
    { " quote_ident quote_literal quote_nullable ", 0, AT(0), TYPE_TEXT,
      SAMPLES("", "a_1", "1a", "a$", "A", "é", "select", "all", "name", "a\"b'c", "a\\'") },
    { " format ", 0, AT(0), TYPE_TEXT,
      SAMPLES("", "é%%", "%s", "%I", "%L", "%s%s", "%1$s %1$L", "%2$s", "%0$s", "|%6s|", "|%-6L|",
              "%1$--06s", "%", "%1", "%1$", "%-", "%*", "%*1s", "%*0$s", "%*1$", "%é", "%5%",
              "%2147483648s") },
    { " format ", 0, AT(1), TYPE_TEXT, SAMPLES("", "é", "a'\\\"", "user") },

    { " encode decode ", 0, AT(1), TYPE_TEXT, SAMPLES("hex", "Base64", "escape", "base32") },
    { " encode md5 sha224 sha256 sha384 sha512 convert_from ", 0, AT(0), TYPE_BYTEA,
      SAMPLES("", "a", "é", "\\x005c7f80ff", "\\xc3", "\\xeda080", FULL_LINE,
              (FULL_LINE FULL_LINE "!")) },
    { " decode ", 0, AT(0), TYPE_TEXT,
      SAMPLES("", "0aFF", "0a f", " 0a\n0b ", "YQ==", "YW I=", "YQ", "Y===", "YQ==YWJj", "YQ=j",
              "é", "\\x00", "a\\\\\\001", "\\400", "+/+/") },
    { " convert_to convert_from ", 0, AT(1), TYPE_TEXT, SAMPLES("UTF8", "utf-8", "Unicode") },

    { " factorial ", 0, AT(0), TYPE_INT8, SAMPLES("-1", "0", "1", "20", "21", "500", "32178") },
    { " << >> ", 0, AT(1), TYPE_INT4, SAMPLES("-1", "0", "1", "15", "16", "31", "32", "63", "64") },
    { " sind cosd tand cotd ", 0, AT(0), TYPE_FLOAT8,
      SAMPLES("0", "-0", "30", "-45", "60", "90", "-90", "100.5", "135", "180", "-180", "210",
              "270", "300", "360", "-360", "765", "1e300", "NaN", "Infinity") },
    { " asind acosd ", 0, AT(0), TYPE_FLOAT8,
      SAMPLES("0", "-0", "0.3", "0.5", "-0.5", "0.8", "-0.8", "1", "-1", "1.1", "NaN") },
    { " ^ pow power log exp ln sqrt ", 0, ~0U, TYPE_NUMERIC,
      SAMPLES("0", "1.0", "-1", "2", "-3", "17", "0.5", "-1.5", "100", "0.9", "1.1", "1.10518",
              "1.0000000001", "0.000123", "22026.47", "-5999", "6000", "2147483649", "1e-50", "NaN",
              "Infinity", "-Infinity") },
    { " width_bucket ", 0, AT(3), TYPE_INT4, SAMPLES("0", "3", "2147483647") },
    { " width_bucket ", 0, ~0U, TYPE_NUMERIC,
      SAMPLES("0", "0.1", "0.3", "-7.5", "NaN", "Infinity") },
    { " width_bucket ", 0, ~0U, TYPE_FLOAT8,
      SAMPLES("0", "0.1", "0.3", "-7.5", "NaN", "Infinity") },
};

/* Returns the samples for an argument, or NULL if the general samples of its type will do. */
static inline const char *const *text_samples(const Function *function, size_t index, Arena *arena)
{
    const char *name = arena_printf(arena, " %s ", function->name);
    for (size_t i = 0; i < COUNT_OF(argument_samples); i++) {
        const ArgumentSamples *row = &argument_samples[i];
        if (strstr(row->names, name) && function_arg_count(function) >= row->min_args &&
            (row->places & AT(index)) && row->type == function->args[index])
            return row->literals;
    }
    return NULL;
}
