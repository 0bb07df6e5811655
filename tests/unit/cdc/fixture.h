/* Lets a test declare a source in one line of text, and get each event or error as one line. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "freshet/cdc/decoder.h"

enum { PATH_COUNT = DECODER_FULL_SCAN + 1 };

typedef struct Fixture {
    Arena arena;
    SourceDef source; /* its options can be set until the first message */
    Decoder *decoders[PATH_COUNT];
    int32_t partition;
    Event event; /* the last event that was decoded */
    Buf outcome;
} Fixture;

/* Columns are like "id int4 key; price numeric(10,2); note text required". */
Fixture *fixture_new(const char *columns);
void fixture_free(Fixture *fixture);

/*
 * Decodes on every path, from blocks of exactly the message's size, and fails unless all agree.
 * Gives "insert (1,a)", "update (1,) unchanged note", "delete" and so on, or "error: ...".
 */
const char *fixture_decode_bytes(Fixture *fixture, Bytes key, Bytes value);

/*
 * Decodes with ' in place of ", and twice: the second time uses the layout learned the first time.
 */
const char *fixture_decode(Fixture *fixture, const char *key, const char *value);

/* Fails unless `outcome` is an error that holds `words`. */
void assert_refused(const char *outcome, const char *words);
