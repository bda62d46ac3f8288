import os

# As the command line does. Tests already run on every core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings
from support import COROLLA, TEN

import regreport

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corolla():
    return regreport.fit(COROLLA, target="Price", predictors=TEN, se="classical")
