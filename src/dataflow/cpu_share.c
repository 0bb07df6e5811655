/* Compares each table's recent CPU time with the process's. */
#include <math.h>

#include "freshet/base/clock.h"
#include "freshet/dataflow/dataflow.h"

enum { HALF_LIFE_MS = 20000 };

static void add_sample(RecentCpu *cpu, int64_t total_ns, double decay)
{
    cpu->recent_ns = cpu->recent_ns * decay + (double)(total_ns - cpu->total_ns);
    cpu->total_ns = total_ns;
}

void dataflow_sample_cpu(Dataflow *dataflow, int64_t now_ms)
{
    double decay = exp2((double)(dataflow->cpu_sampled_ms - now_ms) / HALF_LIFE_MS);
    dataflow->cpu_sampled_ms = now_ms;
    for (size_t i = 0; i < dataflow->table_count; i++)
        add_sample(&dataflow->tables[i]->cpu, table_node_cpu_ns(dataflow->tables[i]), decay);
    add_sample(&dataflow->cpu, clock_process_cpu_ns(), decay);
}

double dataflow_cpu_share(const Dataflow *dataflow, const TableNode *node)
{
    return MIN(node->cpu.recent_ns / (dataflow->cpu.recent_ns + 1), 1);
}
