/* Names the kinds of file that people mistake for UTF-8 text. */
#pragma once

#include "freshet/base/error.h"

enum { FILE_KIND_HEAD_SIZE = 4 };

/* Fails if a file that begins with `head` is compressed, an archive, or UTF-16. */
bool file_kind_check_text(const char *name, Bytes head, Error *err);
