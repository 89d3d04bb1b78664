"""What a job asks of this machine, or of a cluster. None of it reaches a key.

Totals and groups are set here and not in a profile, because they depend on the device and the
cards, and because a study folder keeps the profiles of the release that wrote it.
"""

from collections.abc import Callable
from functools import cache

from medtokenbudget.hardware.cards import survey
from medtokenbudget.hardware.sharing import capacity, claim
from medtokenbudget.hardware.smi import Card
from medtokenbudget.pipeline.engine import Engine
from medtokenbudget.pipeline.keyed import Function, Wildcards

Amount = Callable[[Wildcards], int]

_CUDA_HOST_MB = 1500  # CUDA's libraries and pinned buffers
_DECODING_CORES = 8
_DEFAULT_PROFILES_MB = 12000


class Placement:
    def __init__(self, engine: Engine, device: str, threads: int) -> None:
        self.engine, self.on_gpu, self.threads = engine, device == "cuda", threads
        self.set_totals = cache(self._set_totals)

    def host_mb(self, own: int, mapped: Amount | None = None) -> Amount:
        """`mapped` is bytes of files. A cluster charges for them; one machine's jobs share them."""

        def megabytes(wildcards: Wildcards) -> int:
            files = mapped(wildcards) // 10**6 if mapped and self.engine.submits else 0
            return own + _CUDA_HOST_MB * self.on_gpu + files

        return megabytes

    def card_mb(self, need: Amount) -> Amount:
        """A cluster assigns whole cards. There 1 stands for a card, and a node need take none."""

        def megabytes(wildcards: Wildcards) -> int:
            if not (self.on_gpu and self.engine.plans):
                return 0
            return claim(cards[0], need(wildcards)) if (cards := self._own_cards()) else 1

        return megabytes

    def pass_threads(self, wildcards: Wildcards) -> int:
        """Cores for a pass of the backbone. Jobs on one machine decode in turns, so need fewer."""
        if not self.engine.plans:  # on a node, `auto` may mean a card that was not asked for
            return max(self.threads, _DECODING_CORES if self.engine.total("gpu") else 1)
        if not self.on_gpu:
            return self.threads
        return max(self.threads, _DECODING_CORES if self.engine.submits else 2)

    def together(self, group: str, jobs: int) -> Function:
        """On a cluster, so many of a rule's jobs run in turn on one allocation of a card."""

        def name(wildcards: Wildcards) -> str | None:
            if not (self.on_gpu and self.engine.submits):
                return None
            self.engine.gather(group, jobs)
            return group

        return name

    def _set_totals(self) -> None:
        """Only once planning has begun is it known where jobs will run."""
        engine = self.engine
        if engine.executes and not engine.submits:
            engine.lift_default_rate_limit()
        if engine.submits and engine.total("mem_mb") == _DEFAULT_PROFILES_MB:
            engine.set_total("mem_mb", None)  # meant for one machine, it would cut requests down
        if self.on_gpu and (engine.submits or engine.total("gpu_mb") is None):
            total = sum(map(capacity, self._own_cards())) or 1
            engine.set_total("gpu_mb", total, per_submission=engine.submits)

    def _own_cards(self) -> list[Card]:
        return [] if self.engine.submits else survey().cards
