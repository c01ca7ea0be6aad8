import os

import pytest

os.environ["CATALOGUE_OFFLINE"] = "1"
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # tests run side by side, and their models are tiny

from tests import support  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["CATALOGUE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def digits():
    from catalogue.data.loading import load

    return load("digits")


@pytest.fixture(scope="session")
def digits_run(digits, tmp_path_factory):
    """An `mlp` trained on digits. Copy it before changing anything in it."""
    from catalogue.train import train

    return train("mlp", digits, out=tmp_path_factory.mktemp("runs") / "mlp", epochs=8)


@pytest.fixture(scope="session")
def digits_export(digits_run):
    from export import export

    return export(digits_run)


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """A Python that has LiteRT, NumPy and the readers' libraries, but no TensorFlow and not this package."""
    return support.python_with(tmp_path_factory.mktemp("bare"), support.BUNDLE_PACKAGES)
