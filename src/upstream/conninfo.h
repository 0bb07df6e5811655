/* Where, and as whom, to connect to a source database. */
#pragma once

#include "freshet/sink/upstream.h"

/* Writes the connection string that the options come to. */
bool upstream_build_conninfo(const UpstreamOptions *options, Buf *out, Error *err);
