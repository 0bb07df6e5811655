/* A libconfig file as a tree that knows where each name and each byte of a value stood. */
#pragma once

#include "freshet/catalog/document.h"

typedef enum ConfKind { CONF_STRING, CONF_WORD, CONF_LIST, CONF_GROUP } ConfKind;

typedef struct ConfNode {
    ConfKind kind; /* a word is a number or a Boolean */
    Span name;     /* an element of a list has only the place */
    Span value;    /* a list or a group has only the place */
    size_t end;    /* the offset after the value */
    struct ConfNode *children;
    size_t count;
} ConfNode;

/* Errors quote nothing but the names of settings, so only their excerpts can hold a secret. */
bool conf_file_parse(Arena *arena, const Document *document, ConfNode *root, Error *err);
