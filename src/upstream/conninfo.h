/* Decides where, and as whom, to connect to a source database. */
#pragma once

#include "freshet/upstream/table_reader.h"

/* Writes the complete connection string. Fails if an untrusted one sets more than it may. */
bool upstream_build_conninfo(const UpstreamOptions *options, Buf *out, Error *err);
