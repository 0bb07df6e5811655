/* The part of a connection that pg_interrupt uses from another thread. */
#pragma once

#include <stdatomic.h>

#include "freshet/pg/pg.h"

Canceller *canceller_new(void);

/* Waits, for at most a moment, until a cancel request that is on its way has arrived. */
void canceller_free(Canceller *canceller);

/* Call it whenever `pg->conn` has been opened or closed. */
void canceller_watch(Pg *pg);

/* Call it before sending a statement. After an interrupt, it makes the sending fail. */
void canceller_begin_work(Pg *pg);

/* Until the next canceller_begin_work, the server has nothing to cancel. */
void canceller_end_work(Pg *pg);

const atomic_bool *canceller_flag(const Pg *pg);
