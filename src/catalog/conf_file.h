/*
 * Parses a libconfig file into a tree that records the position of each name, and of each byte of a
 * value.
 */
#pragma once

#include "freshet/catalog/document.h"

typedef enum ConfKind { CONF_STRING, CONF_WORD, CONF_LIST, CONF_GROUP } ConfKind;

typedef struct ConfNode {
    ConfKind kind; /* a word is a number or a Boolean */
    Span name;     /* for an element of a list, it has a position but no text */
    Span value;    /* for a list or a group, it has a position but no text */
    size_t end;    /* the offset after the value */
    struct ConfNode *children;
    size_t count;
} ConfNode;

/* Error messages quote only the names of settings, so only an excerpt can reveal a secret. */
bool conf_file_parse(Arena *arena, const Document *document, ConfNode *root, Error *err);
