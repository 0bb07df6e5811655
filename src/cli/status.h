/* The columns of `freshet status`, which the prompt's lists have too. */
#pragma once

#include "cli/output/grid.h"

extern const Field status_table_fields[];
extern const Field status_source_fields[];
