"""Tries mutants in a child process that is limited in time and memory, and starts another when it dies."""

import faulthandler
import multiprocessing
import os
import resource
import signal
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from armnn.core.backends.reference import control

from .mutations import mutated

SECONDS = 20
"""Of the processor, for one mutant, so that a busy machine does not look like a hang."""
STALLED_SECONDS = 900
MEMORY = 2**31
TRIPS = 300
"""An endless loop is to meet the limit on turns soon."""


@dataclass
class Campaign:
    """Mutant number n is always the same one. Each new kind of fault is kept in `folder`, beside its traceback."""

    seeds: dict[str, list]
    folder: Path
    outcomes: Counter = field(default_factory=Counter)
    faults: dict[str, Path] = field(default_factory=dict)

    def run(self, numbers):
        while numbers:
            numbers = numbers[self._run_child(numbers) :]

    def _run_child(self, numbers):
        """How many of them it dealt with."""
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=self._work, args=(numbers, sender))
        child.start()
        sender.close()
        try:
            for done, number in enumerate(numbers, 1):
                try:
                    outcome, report = receiver.recv() if receiver.poll(STALLED_SECONDS) else ("stalled", None)
                except EOFError:
                    child.join()
                    outcome, report = f"died with {child.exitcode}", None
                if report is None:
                    report = (self.folder / "stderr").read_text(errors="replace")
                    self._record(number, " ".join([outcome, *report.splitlines()[1:3]]), report)
                    return done
                self._record(number, outcome, report)
            return len(numbers)
        finally:
            child.kill()
            child.join()

    def _work(self, numbers, sender):
        os.dup2(os.open(self.folder / "stderr", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        faulthandler.enable(2, all_threads=False)
        faulthandler.register(signal.SIGPROF, 2, all_threads=False, chain=True)
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + MEMORY, in_use + MEMORY))
        warnings.simplefilter("error", RuntimeWarning)
        control.MAX_TRIPS = TRIPS
        for number in numbers:
            seed, content = self._mutant(number)
            (path := self.folder / f"mutant{seed.suffix}").write_bytes(content)
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            try:
                sender.send((seed.trial(path), ""))
            except Exception as error:
                place = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-" not in frame.filename]
                sender.send(
                    (f"{type(error).__name__} in {place[-1].filename}:{place[-1].name}", traceback.format_exc())
                )
            signal.setitimer(signal.ITIMER_PROF, 0)

    def _kind(self, number):
        return list(self.seeds)[number % len(self.seeds)]

    def _mutant(self, number):
        random = Random(number)
        seed = random.choice(self.seeds[self._kind(number)])
        return seed, mutated(seed.content, seed.suffix, random)

    def _record(self, number, outcome, report):
        is_fault = bool(report) or outcome.startswith(("died", "stalled"))
        self.outcomes[self._kind(number), "FAULT" if is_fault else outcome] += 1
        if is_fault and outcome not in self.faults:
            seed, content = self._mutant(number)
            self.faults[outcome] = path = self.folder / f"fault_{number}{seed.suffix}"
            path.write_bytes(content)
            path.with_name(f"{path.name}.log").write_text(f"{outcome}\n{report}")
