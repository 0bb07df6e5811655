# Each module is one static library, listed with its tests in src/<module>/module.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir)/tests $(DEPS_CFLAGS)
# No fused multiply-add: float results must equal PostgreSQL's on every processor.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -Wall -Wextra -Wshadow -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes $(EXTRA_CFLAGS)
ARFLAGS = cr

# What a program that uses a module links with.
BASE_LIBS = libbase.a $(DEPS_LIBS) -lm
TYPES_LIBS = libtypes.a $(BASE_LIBS)
EXPR_LIBS = libexpr.a $(TYPES_LIBS)
STATE_LIBS = libstate.a $(BASE_LIBS)
CATALOG_LIBS = libcatalog.a $(TYPES_LIBS)
SQL_LIBS = libsql.a libcatalog.a $(EXPR_LIBS)
SINK_LIBS = libsink.a libupstream.a libpg.a libcdc.a libkafka.a libops.a libstate.a $(SQL_LIBS)
ENGINE_LIBS = libengine.a libdataflow.a $(SINK_LIBS)

EXTRA_DIST = LICENSE README.md CHANGELOG.md CONTRIBUTING.md debian deploy docs etc include
CLEANFILES =
bin_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS = $(TESTS) $(ORACLE_TESTS)
EXTRA_PROGRAMS =
TESTS =
# These compare with the PostgreSQL server that FRESHET_TEST_CONNINFO names.
ORACLE_TESTS =

include src/base/module.am
include src/types/module.am
include src/expr/module.am
include src/state/module.am
include src/catalog/module.am
include src/sql/module.am
include src/ops/module.am
include src/kafka/module.am
include src/cdc/module.am
include src/dataflow/module.am
include src/pg/module.am
include src/upstream/module.am
include src/sink/module.am
include src/engine/module.am
include src/api/module.am
include src/cli/module.am
include deploy/module.am
include bench/module.am
include tests/fuzz/module.am

.PHONY: test-programs
test-programs: $(check_PROGRAMS)
