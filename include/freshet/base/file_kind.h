/* Recognises the kinds of file that users pass by mistake where UTF-8 text is expected. */
#pragma once

#include "freshet/base/error.h"

enum { FILE_KIND_HEAD_SIZE = 4 };

/* Fails if a file that begins with `head` is compressed, an archive, or UTF-16. */
bool file_kind_check_text(const char *name, Bytes head, Error *err);
