/*
 * Implements PostgreSQL's advanced regular expressions on top of PCRE2.
 *
 * The two differ in more than syntax. Perl takes the first match that backtracking finds.
 * PostgreSQL takes the longest or the shortest match, and then divides it among the groups by the
 * same rule. So a pattern is parsed into a tree (parse.c), whose nodes are each compiled for
 * PCRE2's DFA matcher (compile.c). That matcher finds every position at which a node can end, and
 * match.c chooses among those positions.
 */
#pragma once

#include "freshet/expr/function.h"

enum {
    REGEX_MAX_BYTES = 32 * 1024,
    REGEX_MAX_GROUPS = 200, /* pairs of parentheses that capture */
    /* The work allowed on one text. A step is one try at a branch or a repetition. */
    REGEX_BASE_STEPS = 5 * 1000 * 1000,
    REGEX_STEPS_PER_BYTE = 100
};

enum {
    REGEX_ANY_CASE = 1 << 0,
    REGEX_DOT_STOPS = 1 << 1,    /* neither . nor [^x] matches a newline */
    REGEX_LINE_ANCHORS = 1 << 2, /* ^ and $ match at newlines */
    REGEX_EXPANDED = 1 << 3,     /* white space and #comments are ignored */
    REGEX_LITERAL = 1 << 4,
    REGEX_OLD_SYNTAX = 1 << 5, /* POSIX basic or extended, which are refused */
    /*
     * These say which characters are letters. Without them, the rules of the C library's UTF-8
     * locales apply.
     */
    REGEX_ASCII = 1 << 6,
    REGEX_ICU = 1 << 7,
    REGEX_TURKISH = 1 << 8 /* "i" pairs with "İ", and "I" with "ı" */
};

/*
 * Applies one option letter, from a flags argument or from (?x). Returns false if the letter is
 * unknown.
 */
bool regex_option(int letter, unsigned *options);

/* Appends the regular expression that a pattern of SIMILAR TO means. `escape` may be empty. */
bool regex_from_similar(Bytes pattern, Bytes escape, Buf *out, Error *err);

/* A compiled pattern. It is read-only, and all its memory is in the arena. */
typedef struct Regex Regex;

const Regex *regex_compile(Bytes pattern, unsigned options, Arena *arena, Error *err);
size_t regex_group_count(const Regex *regex);

/* Working memory for matching any number of texts and patterns, in the call's arena. */
typedef struct RegexMatcher RegexMatcher;

RegexMatcher *regex_matcher_new(FunctionCall *call);

/* Starts matching against a text. The searches that follow share one limit on steps. */
void matcher_start(RegexMatcher *matcher, const Regex *regex, Bytes text);

typedef enum MatchDetail { WANT_EXISTENCE, WANT_SPAN, WANT_GROUPS } MatchDetail;

/* Looks for the first match at or after byte `from`, which may be past the end. */
bool matcher_find(RegexMatcher *matcher, size_t from, MatchDetail wanted, bool *found);

typedef struct RegexSpan {
    size_t from;
    size_t to;
    bool set; /* false for a group that took no part in the match */
} RegexSpan;

/*
 * Returns a group of the latest match. Group 0 is the whole match. A group that the pattern lacks
 * is not set.
 */
RegexSpan matcher_group(const RegexMatcher *matcher, size_t group);
