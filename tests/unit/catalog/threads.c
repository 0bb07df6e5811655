/* Tests the `threads` setting, and its default: the cores that the process may use. */
#include <sched.h>

#include "freshet/base/cores.h"
#include "freshet/catalog/config.h"
#include "scratch.h"

#define ROOT_MOUNT "21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
#define V2_MOUNT "30 21 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

static void put(Scratch *scratch, const char *folder, const char *name, const char *text)
{
    assert_true(dir_create(folder, &scratch->err));
    write_file(arena_printf(&scratch->arena, "%s/%s", folder, name), text);
}

static void describe_process(Scratch *scratch, const char *cgroups, const char *mounts)
{
    put(scratch, "proc/self", "cgroup", cgroups);
    put(scratch, "proc/self", "mountinfo", mounts);
}

static void the_least_quota_of_the_ancestors_counts(void **state)
{
    Scratch *scratch = *state;
    assert_int_equal(cores_of_quota("."), SIZE_MAX);
    describe_process(scratch, "0::/pods/a:b/app\n", ROOT_MOUNT V2_MOUNT);
    put(scratch, "cg/pods/a:b/app", "cpu.max", "max 100000\n");
    put(scratch, "cg/pods/other", "cpu.max", "100000 100000\n");
    assert_int_equal(cores_of_quota("."), SIZE_MAX);
    put(scratch, "cg/pods/a:b/app", "cpu.max", "400000 100000\n");
    assert_int_equal(cores_of_quota("."), 4);
    put(scratch, "cg/pods", "cpu.max", "125000 50000\n");
    assert_int_equal(cores_of_quota("."), 3);
    put(scratch, "cg", "cpu.max", "1000 100000\n");
    assert_int_equal(cores_of_quota("."), 1);
}

static void a_container_sees_only_its_part(void **state)
{
    Scratch *scratch = *state;
    describe_process(scratch, "0::/\n", V2_MOUNT);
    put(scratch, "cg", "cpu.max", "200000 100000\n");
    assert_int_equal(cores_of_quota("."), 2);

    const char *mounts = "31 21 0:27 /box/1 /sets rw - cgroup cgroup rw,cpuset\n"
                         "32 21 0:28 /box/1 /my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n";
    describe_process(scratch, "5:cpuset:/box/1\n4:cpu,cpuacct:/box/1/job\n0::/\n", mounts);
    put(scratch, "sets", "cpu.cfs_quota_us", "100000\n");
    put(scratch, "sets", "cpu.cfs_period_us", "100000\n");
    put(scratch, "my cpu/job", "cpu.cfs_quota_us", "-1\n");
    put(scratch, "my cpu/job", "cpu.cfs_period_us", "100000\n");
    assert_int_equal(cores_of_quota("."), SIZE_MAX);
    put(scratch, "my cpu", "cpu.cfs_quota_us", "550000\n");
    put(scratch, "my cpu", "cpu.cfs_period_us", "100000\n");
    assert_int_equal(cores_of_quota("."), 6);
    describe_process(scratch, "4:cpu,cpuacct:/box/12\n", mounts);
    assert_int_equal(cores_of_quota("."), SIZE_MAX);
}

static void damaged_files_set_no_limit(void **state)
{
    Scratch *scratch = *state;
    const char *quotas[] = { "", "100000", "100000 0", "-5 100000", "many" };
    describe_process(scratch, "\nnonsense\n0::/\n", " - cgroup2 \n - cgroup \n" V2_MOUNT);
    for (size_t i = 0; i < COUNT_OF(quotas); i++) {
        put(scratch, "cg", "cpu.max", quotas[i]);
        assert_int_equal(cores_of_quota("."), SIZE_MAX);
    }
}

static void the_default_follows_the_affinity(void **state)
{
    Scratch *scratch = *state;
    cpu_set_t all, one;
    Config config;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_true(config_load(&scratch->arena, NULL, &config, &scratch->err));
    assert_int_equal(config.threads, 1);

    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_true(config_load(&scratch->arena, NULL, &config, &scratch->err));
    size_t cores = MIN((size_t)CPU_COUNT(&all), cores_of_quota(""));
    assert_int_equal(config.threads, MIN(cores, MAX_THREADS));
}

static void the_setting_is_checked(void **state)
{
    Scratch *scratch = *state;
    Config config;
    write_file("w.conf", "threads = 256;");
    assert_true(config_load(&scratch->arena, "w.conf", &config, &scratch->err));
    assert_int_equal(config.threads, 256);

    const char *values[] = { "0", "-1", "257", "1.5", "true", "\"\"", "\"all\"", "4294967297" };
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        write_file("w.conf", arena_printf(&scratch->arena, "threads = %s;", values[i]));
        assert_false(config_load(&scratch->arena, "w.conf", &config, &scratch->err));
        const char *error = take_error(scratch);
        assert_contains(error, "w.conf:1:11");
        assert_contains(error, "from 1 to 256");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_least_quota_of_the_ancestors_counts),
        SCRATCH_TEST(a_container_sees_only_its_part),
        SCRATCH_TEST(damaged_files_set_no_limit),
        SCRATCH_TEST(the_default_follows_the_affinity),
        SCRATCH_TEST(the_setting_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
