"""Loaders with persistent workers, in the loop and in `job.after`."""

import pytest
from python_jobs import SCRIPTS, launch


@pytest.mark.long
def test_a_replacement_starts_its_workers_without_changing_the_bits():
    def finals(*faults):
        script = SCRIPTS / "evaluate_with_workers.py"
        outcome = launch(script, ranks=2, flags=["--spares", 0], inject=faults, torch=True)
        assert len(outcome.succeeded().events("replaced")) == len(faults)
        return outcome.by_rank("final")

    clean = finals()
    assert len(clean) == 2 and finals("kill:rank=1,step=4") == clean
