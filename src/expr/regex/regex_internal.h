/* Declares what the files that parse, compile and match a regular expression share. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "regex.h"

typedef enum RegexNodeKind {
    NODE_PLAIN,    /* matched as a whole */
    NODE_SEQUENCE, /* `child`, then its `next` */
    NODE_CHOICE,   /* among `child` and those that follow it by `next` */
    NODE_REPEAT,
    NODE_GROUP,
    NODE_BACKREF
} RegexNodeKind;

/* A node's traits: the length that it prefers, if any, and what it contains. */
enum {
    PREFERS_LONG = 1 << 0,
    PREFERS_SHORT = 1 << 1,
    HAS_BOTH_PREFERENCES = 1 << 2,
    HAS_GROUPS = 1 << 3,
    HAS_BACKREFS = 1 << 4,
    HAS_CONSTRAINTS = 1 << 5,
    PREFERENCE = PREFERS_LONG | PREFERS_SHORT,
    HAS_PARTS = HAS_GROUPS | HAS_BACKREFS /* it matters how its children share a match */
};

enum { UNBOUNDED = INT32_MAX };

typedef struct RegexNode {
    RegexNodeKind kind;
    unsigned traits;
    struct RegexNode *child;
    struct RegexNode *next;
    int min; /* repetitions, of NODE_REPEAT and NODE_BACKREF */
    int max;
    size_t group; /* of NODE_GROUP and NODE_BACKREF */
    /*
     * The node's translation into the syntax of PCRE2, without captures. A back reference in it
     * matches whatever its group could. It is freed once the pattern is compiled.
     */
    const char *source;
    /* Reports each position at which the node can end. It is compiled only where needed. */
    const pcre2_code *ends;
} RegexNode;

/* The callouts in a node's source. All of them count as steps. */
enum { CALLOUT_STEP = 1, CALLOUT_STEP_IN_LOOKAROUND = 2, CALLOUT_END = 3 };

struct Regex {
    RegexNode *root;
    size_t group_count;
    unsigned options;         /* with those that the pattern itself sets */
    const pcre2_code *search; /* finds the leftmost match, by trying each start in turn */
    const pcre2_code *scan;   /* says whether there is one, in a single pass */
};

/*
 * The parser keeps its first error and empties `rest`, so parsing ends without a check at every
 * step.
 */
typedef struct RegexParser {
    Bytes rest;
    Regex *regex;
    Arena *arena;   /* for nodes */
    Arena *scratch; /* for sources */
    Error *err;
    bool failed;
    /* The bytes of source written, plus the characters whose case was looked up. */
    size_t cost;
    int depth;          /* of the recursion */
    bool in_lookaround; /* inside a lookahead or a lookbehind */
    /* The groups whose closing parenthesis has been read. */
    const RegexNode *groups[REGEX_MAX_GROUPS + 1];
} RegexParser;

/* parse.c: fills in the root, the group count and the options of p->regex. */
void regex_parse(RegexParser *p);

/* scan.c */
void parser_fail(RegexParser *p, const char *problem);
void parser_refuse(RegexParser *p, const char *feature);
void parser_add_cost(RegexParser *p, size_t cost);
const char *parser_printf(RegexParser *p, const char *format, ...) PRINTF_LIKE(2, 3);
bool parser_take(RegexParser *p, const char *prefix);
int parser_peek(const RegexParser *p, size_t ahead); /* 0 at the end */
void parser_take_options(RegexParser *p);
void parser_skip_spaces(RegexParser *p);

#define TOO_COMPLEX "regular expression is too complex"
#define BAD_ESCAPE "invalid escape \\ sequence"

typedef enum RegexEscapeKind {
    ESCAPE_CHARACTER,
    ESCAPE_CLASS,      /* the value is the letter */
    ESCAPE_CONSTRAINT, /* the value is the letter */
    ESCAPE_BACKREF
} RegexEscapeKind;

typedef struct RegexEscape {
    RegexEscapeKind kind;
    uint32_t value;
} RegexEscape;

/* Takes an escape whose backslash has been taken. */
RegexEscape parser_take_escape(RegexParser *p);

/* charset.c. Each of these three returns PCRE2 source that matches one character. */
const char *set_of_character(RegexParser *p, uint32_t character);
const char *set_of_escape(RegexParser *p, int letter);
const char *set_of_brackets(RegexParser *p); /* after the [ */

bool regex_ignores_case(const Regex *regex, uint32_t character);
uint32_t regex_lower(const Regex *regex, uint32_t character);

/* compile.c: returns a context that makes PCRE2 allocate from the arena. */
pcre2_general_context *regex_allocator(Arena *arena);
