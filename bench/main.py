"""Compares Freshet with Flink SQL and with only reading Kafka, on real servers."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

import probes
from isolation import isolation
from reconciliation import reconcile
from rig.process import RigError, exit_on_signals
from statements import statements
from testbed import Testbed
from threads import threads
from throughput import HEADING, chart, compare, table_rows
from workloads import WORKLOADS

PROBES = probes.PROBES | {
    probe.__name__: probe for probe in (threads, isolation, statements, reconcile)
}


def main() -> None:
    names = [*WORKLOADS, *PROBES]
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these: {' '.join(names)}")
    parser.add_argument("--events", type=int, default=2_000_000, help="default: 2 million")
    parser.add_argument("--runs", type=int, default=3, help="of Freshet on each workload (3)")
    parser.add_argument("--flink-runs", type=int, default=3, help="of Flink (3); 0 is quick")
    parser.add_argument("--chart", type=Path, help="write the chart to this SVG file")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no {', '.join(unknown)}")
    chosen, with_flink = arguments.names or names, arguments.flink_runs > 0

    exit_on_signals()
    with ExitStack() as stack:
        testbed = Testbed(stack, arguments.build)
        outcomes = []
        for workload in (WORKLOADS[name] for name in chosen if name in WORKLOADS):
            outcomes.append(
                compare(testbed, workload, arguments.events, arguments.runs, arguments.flink_runs)
            )
            print(f"{HEADING}\n" * (len(outcomes) == 1) + table_rows(outcomes[-1]), flush=True)
            if arguments.chart:
                arguments.chart.write_text(chart(outcomes))
        for probe in (PROBES[name] for name in chosen if name in PROBES):
            report = (
                probes.spill(testbed, arguments.events, with_flink)
                if probe is probes.spill
                else probe(testbed, arguments.events)
            )
            print(report if report.endswith("\n") else f"- {report}.", flush=True)


if __name__ == "__main__":
    try:
        main()
    except RigError as error:
        sys.exit(f"bench: {error}")
