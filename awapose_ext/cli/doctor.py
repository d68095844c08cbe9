"""`awapose doctor`."""

import argparse

from awapose_ext.jobs.health import examine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if something is wrong."


def run(args: argparse.Namespace) -> int:
    faults = 0
    for finding in examine():
        print(f"{'FAULT' if finding.fix else 'ok':5}  {finding.subject:18}  {finding.state}", flush=True)
        if finding.fix:
            print(f"{'':25}  Fix: {finding.fix}")
            faults += 1
    print(f"\n{faults} to fix." if faults else "\nAll is well.")
    return int(faults > 0)
