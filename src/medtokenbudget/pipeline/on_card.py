"""Run a job on a card that has room: `python -m medtokenbudget.pipeline.on_card MB COMMAND...`.

The job finds its card in its environment, so the choice reaches no key.
"""

import os
import sys

from medtokenbudget.hardware.cards import survey
from medtokenbudget.hardware.sharing import take, use
from medtokenbudget.messages import plain_errors


@plain_errors()
def main(megabytes: str, *command: str) -> None:
    """With 0 MB, a cluster has assigned the card. Without a usable one, the job itself says so."""
    if int(megabytes) and (cards := survey().cards):
        use(take(cards, int(megabytes)))
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
