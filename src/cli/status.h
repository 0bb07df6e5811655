/* Declares the columns of `freshet status`, which the prompt's \dt and \ds also show. */
#pragma once

#include "cli/output/grid.h"

extern const Field status_table_fields[];
extern const Field status_source_fields[];
