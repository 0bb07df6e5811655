/*
 * The relations that a partitioned or distributed table has beside its storage table, which is
 * their parent and holds no rows. They are all in freshet_data, and listed in freshet.pieces.
 */
#pragma once

#include "freshet/catalog/partitioning.h"
#include "sink/rows/rows.h"

/* A piece that takes rows, directly or through its buckets. The texts are not SQL, but `bound`. */
typedef struct Piece {
    const char *name;
    const char *value;      /* of its period, or NULL */
    const char *bound;      /* what follows FOR VALUES; NULL for one that is not attached */
    const char *tablespace; /* for its files, should it have to be created; or NULL */
} Piece;

/* A name in freshet_data, quoted and qualified. */
const char *piece_sql(Pg *pg, const char *name);

/*
 * Creates and attaches what is missing of a piece and its buckets, or of the buckets of the storage
 * table itself. These wait for no reader, and make none wait.
 */
bool piece_mend(const Write *write, const Piece *piece, Error *err);

/* Fills the attached pieces of fresh storage from pg_temp.built, with frozen rows. */
bool pieces_fill_frozen(Write *write, Error *err);

/* As a Destination has them. */
const char *pieces_layout(Pg *pg, const TableDef *def);
bool pieces_are_intact(Pg *pg, const Record *record, bool *intact, Error *err);
bool pieces_drop(Pg *pg, const Record *record, Error *err);
