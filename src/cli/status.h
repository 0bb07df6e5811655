/* Declares the columns of `freshet status`, which the prompt's \dt and \ds also show. */
#pragma once

#include "cli/output/grid.h"

extern const GridField status_table_fields[];
extern const GridField status_source_fields[];
