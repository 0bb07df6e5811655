/* What the files that parse, compile and match a regular expression share. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "regex.h"

typedef enum NodeKind {
    NODE_PLAIN,    /* matched as a whole */
    NODE_SEQUENCE, /* `child`, then its `next` */
    NODE_CHOICE,   /* among `child` and those that follow it by `next` */
    NODE_REPEAT,
    NODE_GROUP,
    NODE_BACKREF
} NodeKind;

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

typedef struct Node {
    NodeKind kind;
    unsigned traits;
    struct Node *child;
    struct Node *next;
    int min; /* repetitions, of NODE_REPEAT and NODE_BACKREF */
    int max;
    size_t group; /* of NODE_GROUP and NODE_BACKREF */
    /*
     * In the syntax of PCRE2, without captures; a back reference matches whatever its group might.
     * It lasts only until the pattern is compiled.
     */
    const char *source;
    const pcre2_code *ends; /* reports each place where the node can end; only where needed */
} Node;

/* The callouts in a node's source. All of them count as steps. */
enum { CALLOUT_STEP = 1, CALLOUT_STEP_LOOKING_AROUND = 2, CALLOUT_END = 3 };

struct Regex {
    Node *root;
    size_t group_count;
    unsigned options;         /* with those that the pattern itself sets */
    const pcre2_code *search; /* finds the leftmost match, by trying each start in turn */
    const pcre2_code *scan;   /* says whether there is one, in a single pass */
};

/* The first failure stands and empties `rest`, so parsing ends without a check at every step. */
typedef struct Parser {
    Bytes rest;
    Regex *regex;
    Arena *arena;   /* for nodes */
    Arena *scratch; /* for sources */
    Error *err;
    bool failed;
    size_t effort;       /* bytes of source written, and characters whose case was looked up */
    int depth;           /* of the recursion */
    bool looking_around; /* inside (?=...) or its like */
    const Node *groups[REGEX_MAX_GROUPS + 1]; /* those that are closed */
} Parser;

/* regex_parse.c: fills in the root, the group count and the options. */
void regex_parse(Parser *p);

/* regex_scan.c */
void parser_fail(Parser *p, const char *fault);
void parser_refuse(Parser *p, const char *feature);
void parser_spend(Parser *p, size_t effort);
const char *parser_printf(Parser *p, const char *format, ...) PRINTF_LIKE(2, 3);
bool parser_take(Parser *p, const char *prefix);
int parser_peek(const Parser *p, size_t ahead); /* 0 at the end */
void parser_take_options(Parser *p);
void parser_skip_spaces(Parser *p);

#define TOO_COMPLEX "regular expression is too complex"
#define BAD_ESCAPE "invalid escape \\ sequence"

typedef enum EscapeKind {
    ESCAPE_CHARACTER,
    ESCAPE_CLASS,      /* the value is the letter */
    ESCAPE_CONSTRAINT, /* likewise */
    ESCAPE_BACKREF
} EscapeKind;

typedef struct Escape {
    EscapeKind kind;
    uint32_t value;
} Escape;

/* After the backslash. */
Escape parser_take_escape(Parser *p);

/* regex_set.c: each gives the source of something that matches one character. */
const char *set_of_character(Parser *p, uint32_t character);
const char *set_of_escape(Parser *p, int letter);
const char *set_of_brackets(Parser *p); /* after the [ */

bool regex_ignores_case(const Regex *regex, uint32_t character);
uint32_t regex_lower(const Regex *regex, uint32_t character);

/* regex_compile.c: makes PCRE2 allocate from the arena. */
pcre2_general_context *regex_allocator(Arena *arena);
