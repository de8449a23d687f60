"""`admit audit`: what a cluster already holds that the policies would refuse."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import click

from webhook.audit.model import Audit
from webhook.audit.output.formats import render
from webhook.audit.output.policy_reports import FLAVOURS
from webhook.audit.run import Auditor, AuditSettings
from webhook.audit.scan.lineage import Lineage
from webhook.audit.write_exceptions import exceptions_for_violators
from webhook.base.errors import Problem
from webhook.base.text import count, printable, shorten
from webhook.cli import options
from webhook.kube.duration import SECOND, parse_duration
from webhook.loading.load import DEFAULT_POLICIES
from webhook.reports.model import exit_status
from webhook.reports.terminal import Progress


def _interval(context: click.Context, parameter: click.Parameter, value: str | None) -> float | None:
    try:
        seconds = None if value is None else parse_duration(value) / SECOND
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if seconds is not None and seconds < 1:
        raise click.BadParameter("must be at least 1s")
    return seconds


def _expiry(context: click.Context, parameter: click.Parameter, value: str) -> datetime:
    now = datetime.now(UTC)
    try:
        day = now + timedelta(int(value[:-1])) if value.endswith("d") else datetime.strptime(value, "%Y-%m-%d")
    except (ValueError, OverflowError):
        raise click.BadParameter("give a number of days, as in 30d, or a date, as in 2030-06-30") from None
    if (moment := datetime(day.year, day.month, day.day, tzinfo=UTC)) <= now:
        raise click.BadParameter("must be after today")
    return moment


@click.command()
@options.policy_options
@options.output_option(
    "json",
    "csv",
    "sarif",
    "html",
    *FLAVOURS,
    "exceptions",
    help="A report, policy report objects, or PolicyExceptions for today's violators.",
)
@click.option("--from", "dumps", metavar="DUMP", multiple=True, help="A file, a folder or -, in place of a cluster.")
@options.cluster_options("By default, the one kubectl uses.", "Audit the cluster that this pod runs in.")
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    multiple=True,
    callback=options.valid_names,
    help="Audit only these namespaces.",
)
@click.option("--exclude-namespace", metavar="GLOB", multiple=True, help="Leave out these namespaces.")
@options.resource_options()
@options.registry_option
@click.option("--impact", is_flag=True, help="Show only what the policies of -p would change.")
@click.option("--current", metavar="POLICY", multiple=True, help="What is in force now. Implies --impact.")
@click.option(
    "--expires", metavar="WHEN", default="30d", callback=_expiry, help="Of written exceptions.  [default: 30d]"
)
@click.option("--reason", metavar="TEXT", default="", help="Of written exceptions.")
@click.option("-v", "--verbose", is_flag=True, help="List every finding, namespace and exception.")
@click.option("--every", metavar="DURATION", callback=_interval, help="Keep running, and scan again after this long.")
@click.option("--host", default="127.0.0.1", show_default=True, help="With --every, the address of --monitor-port.")
@click.option("--monitor-port", type=click.IntRange(1, 65535), metavar="PORT", help="With --every, serve /metrics.")
@click.option(
    "--reports",
    type=click.Choice(["none", "auto", *FLAVOURS]),
    default="none",
    help="With --every, keep policy reports in the cluster.",
)
@click.option(
    "--instance",
    metavar="NAME",
    default="admit",
    callback=options.valid_names,
    help="The Admit installation whose scope to follow, and whose policy reports to write.",
)
def command(
    policy: tuple[str, ...],
    no_default_policy: bool,
    output: str,
    dumps: tuple[str, ...],
    impact: bool,
    current: tuple[str, ...],
    expires: datetime,
    reason: str,
    verbose: bool,
    **others: Any,
) -> None:
    """Report what a cluster, or a dump of one, holds that the policies would refuse.

    It only reads, and needs nothing installed. A DUMP is the output of kubectl get -o yaml or -o json.

    \b
    Exit status:
      0  nothing would be denied
      1  something would be denied; with --impact, newly denied
      2  unusable input, policy, cluster or usage, or no objects
      3  nothing is denied, but something could not be audited or decided
    """
    given = options.given_options()
    options.refuse_together(given, "--from", "--kubeconfig", "--context", "--in-cluster", "--watch", "--every")
    options.refuse_together(given, "--in-cluster", "--kubeconfig", "--context")
    options.refuse_together(given, "--every", "--output", "--impact", "--current", "--verbose")
    options.refuse_without(given, "--every", "--every" in given, "--host", "--monitor-port", "--reports")
    options.refuse_without(given, "-o exceptions", given.get("--output") == "exceptions", "--expires", "--reason")
    options.check_resource_options(given)
    schedule = {key: others.pop(key) for key in ("every", "host", "monitor_port", "reports", "instance")}
    policies = policy or (() if no_default_policy else DEFAULT_POLICIES)
    settings = AuditSettings(
        policies=policies,
        defaulted=not policy,
        instance=given.get("--instance", ""),
        current=current if impact or current else None,
        **others,
    )
    if schedule["every"]:
        from webhook.audit.periodic import Schedule, run_periodically

        return run_periodically(settings, Schedule(**schedule))
    lineage = Lineage() if output == "exceptions" else None
    with Progress() as progress:
        auditor = Auditor(settings, lambda warning: click.echo(warning, err=True), partial(_show, progress), lineage)
        auditor.keeps_images = output == "html"
        audit = auditor.dumps(dumps) if dumps else _audit_cluster(auditor)
    if not (audit.checked or audit.gaps or audit.problems):
        audit.problems.append(Problem(f"no objects that the policies match in {shorten(audit.subject, 200)}"))
    _print_notes(audit, output, in_force="admit" in settings.watch)
    if lineage:
        from webhook.documents import dump_yaml

        reason = reason.strip() or f"found by admit audit on {datetime.now(UTC):%Y-%m-%d}"
        exceptions = exceptions_for_violators(audit, lineage, expires, reason)
        parts: Iterable[str] = [f"---\n{dump_yaml(each, compact=True)}" for each in exceptions]
        if not (parts or audit.problems):
            click.echo("Found no violation to write an exception for.", err=True)
    else:
        parts = render(audit, output, verbose, schedule["instance"])
    stdout = sys.stdout.buffer
    stdout.writelines(part.encode(errors="replace") for part in parts)
    stdout.flush()
    sys.exit(_exceptions_status(audit) if lineage else audit.exit_status())


def _show(progress: Progress, what: str, done: int, total: int) -> None:
    amount = f"{done:,} of {total:,}" if total else count(done, "object")
    progress.show(f"Auditing {shorten(printable(what), 45)}: {amount}")


def _audit_cluster(auditor: Auditor) -> Audit:
    import uvloop  # An audit of dumps saves this import.

    async def run() -> Audit:
        async with auditor.settings.cluster.client() as client:
            return (await auditor.cluster(client))[0]

    return uvloop.run(run())


def _print_notes(audit: Audit, output: str, in_force: bool) -> None:
    """Prints to standard error the problems, and what the report in this format would leave unsaid."""
    gaps = [Problem(f"not audited: {gap}", level="warning") for gap in audit.gaps if output != "text"]
    for problem in (*audit.problems, *gaps):
        click.echo(problem, err=True)
    if audit.left_out and output not in ("text", "json", "html"):
        click.echo(printable(audit.left_out_note()), err=True)
    if in_force and output != "exceptions" and (warned := audit.verdicts()["warned"]):
        message = f"the exit status does not count {count(warned, 'workload')} whose findings are only warnings"
        help = "before you change a policy to Deny, audit that version of it, as with -p builtin:core"
        click.echo(Problem(message, help, level="warning"), err=True)


def _exceptions_status(audit: Audit) -> int:
    """The exit status of `-o exceptions`. Violations are expected there, so it says only whether any may be missing."""
    unknown = any(finding.result == "unknown" for finding in audit.findings())
    if unknown and not audit.problems:
        click.echo(Problem("some results are unknown, and got no exception", level="warning"), err=True)
    return exit_status((), unusable=bool(audit.problems), incomplete=bool(unknown or audit.gaps))
