import pytest
import torch
from hypothesis import Phase, settings
from support import TRANSLATORS, load_cached

PHASES = [Phase.explicit, Phase.generate]  # shrinking a failed decode takes minutes
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, phases=PHASES)
settings.load_profile("seeded")
torch.set_num_threads(1)  # the test models are too small to gain from more


@pytest.fixture(params=TRANSLATORS)
def translator(request):
    return load_cached(request.param)


@pytest.fixture(scope="session")
def browser():
    """One for the process, since Playwright's synchronous API can't be started twice."""
    from benchmarks.browser import launch_chromium  # a GPU host may lack Playwright

    with launch_chromium() as chromium:
        yield chromium
