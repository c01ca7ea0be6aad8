"""Each objective's charts. Its module here has a `Profile`, and the template of its name lays them out."""

from benchmarks.report.profile import Profile
from catalogue.runtime.registry import Registry

PROFILES: Registry[type[Profile]] = Registry(__name__, "PROFILE")
