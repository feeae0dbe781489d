import os
import sys
import tempfile
from pathlib import Path

import click

from .campaign import Campaign
from .seeds import KINDS, all_seeds


@click.command()
@click.argument("count", type=int)
@click.option("--first", default=0, help="The number of the first mutant.")
@click.option("--only", multiple=True, type=click.Choice(KINDS), help="Only this kind of file.")
@click.option("--models", type=Path, help="A folder of more valid models, as fuzz.collect makes.")
@click.option("--keep", type=Path, help="The folder for the mutants that find a fault.")
def main(count, first, only, models, keep):
    """Tries COUNT mutants. The exit status is 1 if any crashes, hangs, warns or runs away with the memory."""
    folder = keep or Path(tempfile.mkdtemp(prefix="armnn-fuzz-"))
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["ARMNN_CACHE"] = str(folder / "code")
    campaign = Campaign(all_seeds(only or KINDS, folder, models), folder)
    campaign.run(range(first, first + count))
    for (kind, outcome), mutants in sorted(campaign.outcomes.items()):
        print(f"{kind}\t{outcome}\t{mutants}")
    for fault, path in campaign.faults.items():
        print(f"{path}: {fault}", file=sys.stderr)
    sys.exit(bool(campaign.faults))


main()
