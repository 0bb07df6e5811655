/* EXPLAIN ANALYZE DYNAMIC TABLE shows what a running table has cost so far. It runs nothing. */
#pragma once

#include "execution.h"

bool explain_analyze_table(Execution *run);
