"""Measures a workload's throughput, and formats the results as a table and a chart.

Each workload runs on Freshet and on Flink. The baseline is a program that only reads Kafka.
"""

import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from html import escape

from flink import BACKENDS, Flink
from measure import Usage, median_and_range
from rig.process import RigError
from testbed import Testbed, Topics
from workloads import Events, Query, Workload

TRIAL_SHARE = 10  # one event in this many is used to warm Flink up, and to choose its backend


@dataclass
class Outcome:
    workload: Workload
    events: int
    baseline: list[Usage] = field(default_factory=list)
    freshet: list[Usage] = field(default_factory=list)
    flink: list[Usage] = field(default_factory=list)
    backend: str = ""

    def rates(self, runs: list[Usage]) -> list[float]:
        """Returns each run's rate, in thousands of events a CPU second."""
        return [self.events / run.cpu_s / 1000 for run in runs]


def run_freshet(testbed: Testbed, outcome: Outcome, events: Events) -> None:
    topics, queries = testbed.topics(events), outcome.workload.queries
    outcome.baseline.append(testbed.baseline(topics))
    worker = testbed.worker(topics, queries)
    outcome.freshet.append(testbed.catch_up(worker))
    testbed.check(topics, queries)
    worker.delete_state()


def choose_backend(flink: Flink, trial: Topics, queries: Sequence[Query]) -> str:
    """Returns the state backend with the least CPU time among those that give right results.

    Returns "" if none does. The trials also warm the JVM up.
    """
    costs = {}
    for backend in ("heap", *reversed(BACKENDS)):
        try:
            costs[backend] = flink.run(trial, queries, backend).cpu_s
        except RigError as error:
            print(f"Flink cannot run it on {backend}: {error}", file=sys.stderr)
    print(f"Flink's trials, in CPU seconds: {costs}", file=sys.stderr)
    return min(costs, key=costs.__getitem__, default="")


def compare(
    testbed: Testbed, workload: Workload, count: int, runs: int, flink_runs: int
) -> Outcome:
    """Measures one workload.

    The systems take turns, so that a change in the machine's speed affects them equally.
    """
    events = Events(count, workload.format, workload.skewed)
    outcome, queries = Outcome(workload, count), workload.queries
    testbed.baseline(testbed.topics(events))  # warms the broker
    if flink_runs and workload.is_in_flink:
        trial, tiny = (
            testbed.topics(replace(events, count=n)) for n in (count // TRIAL_SHARE, 100)
        )
        with Flink(testbed) as flink:
            outcome.backend = choose_backend(flink, trial, queries)
            fixed_s = flink.run(tiny, queries, outcome.backend).cpu_s if outcome.backend else 0
            for _ in range(flink_runs if outcome.backend else 0):
                usage = flink.run(testbed.topics(events), queries, outcome.backend)
                outcome.flink.append(replace(usage, cpu_s=usage.cpu_s - fixed_s))
                run_freshet(testbed, outcome, events)
    while len(outcome.freshet) < runs:
        run_freshet(testbed, outcome, events)
    return outcome


def median(runs: list[Usage], what: str) -> float:
    return float(statistics.median(getattr(run, what) for run in runs))


HEADING = (
    "| Workload | System | Thousand events per CPU second | Multiple of Flink's rate"
    " | CPU time, as a multiple of only reading Kafka"
    " | Elapsed seconds | Peak RSS, MB | Rows written | PostgreSQL's CPU seconds |\n"
    + "|---" * 9
    + "|"
)


def table_rows(outcome: Outcome) -> str:
    def row(title: str, system: str, runs: list[Usage], gain: str) -> str:
        over_baseline = median(runs, "cpu_s") / median(outcome.baseline, "cpu_s")
        return (
            f"| {title} | {system} | {median_and_range(outcome.rates(runs), 0)} | {gain}"
            f" | {over_baseline:.1f}"
            f" | {median(runs, 'wall_s'):.1f} | {median(runs, 'peak_mb'):,.0f}"
            f" | {median(runs, 'rows_written'):,.0f} | {median(runs, 'postgres_cpu_s'):.1f} |"
        )

    if not outcome.flink:
        return row(outcome.workload.title, "Freshet", outcome.freshet, "")
    gain = median(outcome.flink, "cpu_s") / median(outcome.freshet, "cpu_s")
    ours = row(outcome.workload.title, "Freshet", outcome.freshet, f"**{gain:.1f}**")
    return f"{ours}\n{row('', f'Flink, {outcome.backend}', outcome.flink, '')}"


def chart(outcomes: list[Outcome]) -> str:
    """Returns a bar chart of the rates, as SVG."""
    left, width, step = 200, 460, 36
    most = max(max(outcome.rates(outcome.freshet)) for outcome in outcomes)
    parts = [f'<text x="{left}" y="20" font-weight="bold">Thousand events a CPU second</text>']
    for number, outcome in enumerate(outcomes):
        top = 34 + number * step
        title = escape(outcome.workload.title)
        parts.append(f'<text x="{left - 8}" y="{top + 18}" text-anchor="end">{title}</text>')
        bars = [("Freshet", "#0b7285", outcome.freshet), ("Flink", "#b0b8c1", outcome.flink)]
        for y, (name, colour, runs) in zip((top, top + 14), bars, strict=True):
            if runs:
                rate = statistics.median(outcome.rates(runs))
                length = round(rate / most * width)
                parts.append(
                    f'<rect x="{left}" y="{y}" width="{length}" height="13" fill="{colour}"/>'
                )
                parts.append(f'<text x="{left + length + 6}" y="{y + 11}">{name} {rate:.0f}</text>')
    size = f'width="760" height="{40 + len(outcomes) * step}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n'
        f'<rect {size} fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
