AC_INIT([Freshet], [0.1.0], [], [freshet])
AC_CONFIG_SRCDIR([src/base/arena.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl Small functions of one module are hot in the loops of another.
: "${CFLAGS=-O2 -g -flto=auto}"
AC_PROG_CC

AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([DEPS],
    [rdkafka >= 2.0.2 libpq libconfig rocksdb jansson libxxhash gmp icu-i18n icu-uc
     mpfr libpcre2-8 >= 10.40 libcrypto >= 3.0 libcurl avro-c libmicrohttpd >= 0.9.75 libedit
     zlib libzstd snappy libmariadb])
AC_CHECK_LIB([pg_query], [pg_query_parse], [], [AC_MSG_ERROR([libpg_query is required])])
AC_CHECK_LIB([roaring], [roaring_bitmap_create], [], [AC_MSG_ERROR([CRoaring is required])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([the tests need cmocka])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [EXTRA_CFLAGS="$EXTRA_CFLAGS -Werror"])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes], [EXTRA_CFLAGS="$EXTRA_CFLAGS \
-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([EXTRA_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
