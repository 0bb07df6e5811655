/* Recognises compressed files, archives, workbooks and UTF-16 text by their first bytes. */
#include "freshet/base/file_kind.h"

#define SIGNATURE(text) (text), sizeof(text) - 1
#define FROM_UTF16 "UTF-16, not UTF-8", "Convert it with iconv -f UTF-16 -t UTF-8."

static const struct {
    const char *signature;
    size_t len;
    const char *kind, *hint;
} kinds[] = {
    { SIGNATURE("\xff\xfe"), FROM_UTF16 },
    { SIGNATURE("\xfe\xff"), FROM_UTF16 },
    { SIGNATURE("{\0"), FROM_UTF16 },
    { SIGNATURE("\0{"), FROM_UTF16 },
    { SIGNATURE("\x1f\x8b"), "compressed with gzip", "Unpack it, or pipe it through zcat." },
    { SIGNATURE("\x28\xb5\x2f\xfd"), "compressed with zstd",
      "Unpack it, or pipe it through zstdcat." },
    { SIGNATURE("BZh9"), "compressed with bzip2", "Unpack it, or pipe it through bzcat." },
    { SIGNATURE("\3757zX"), "compressed with xz", "Unpack it, or pipe it through xzcat." },
    { SIGNATURE("PK\3\4"), "a ZIP archive or a spreadsheet's workbook",
      "Unpack the archive, or save the sheet as CSV." },
    { SIGNATURE("\xd0\xcf\x11\xe0"), "an Excel workbook", "Save the sheet as CSV." },
};

bool file_kind_check_text(const char *name, Bytes head, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!bytes_starts_with(head, bytes_of(kinds[i].signature, kinds[i].len)))
            continue;
        error_fill(err, SQLSTATE_INVALID_CHARACTER, "\"%s\" is %s", name, kinds[i].kind);
        error_hint(err, "%s", kinds[i].hint);
        return false;
    }
    return true;
}
