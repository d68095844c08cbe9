"""`awapose doctor`."""

import argparse

from awapose_ext.health import examine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if something is wrong."


def run(args: argparse.Namespace) -> int:
    faults = 0
    for finding in examine():
        print(f"{'FAULT' if finding.mend else 'ok':5}  {finding.subject:18}  {finding.state}", flush=True)
        if finding.mend:
            print(f"{'':25}  Mend: {finding.mend}")
            faults += 1
    print(f"\n{faults} to mend." if faults else "\nAll is well.")
    return int(faults > 0)
