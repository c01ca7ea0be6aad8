"""What is predicted. Each objective is a folder here, with its decoder in `runtime/decoders`.

This module is imported for --help, so it must not import NumPy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.registry import Registry

if TYPE_CHECKING:
    import numpy as np

    from catalogue.data.labels import LabelColumns, Labels
    from catalogue.runtime.adapter import Readout
    from catalogue.runtime.decoders import Decoder
    from catalogue.runtime.records import Json
    from catalogue.statistics import Estimate
    from catalogue.training.recipes import Plan, Tuning

DEFAULT = "classify"


class Skill(NamedTuple):
    """A score from 0 to 1 that means the same on any data."""

    title: str
    value: float
    error: float
    low: float  # below this on training samples, a model underfits


class OutputHints(NamedTuple):
    """What is told of the outputs of a model that was trained elsewhere."""

    model: str  # its name, for notes
    form: str | None = None  # --outputs
    names: list[tuple[str, list[str]]] = []  # lists that may name them, each after its origin
    binding: bool = False  # the user gave the one list
    mean: list[float] = []  # with which its targets were standardised
    std: list[float] = []

    def form_among(self, *forms: str) -> str | None:
        if self.form not in (None, *forms):
            raise InputError(f"For this data, --outputs takes {' or '.join(forms)}, not {self.form!r}.")
        return self.form


class Interpretation(NamedTuple):
    """How such a model's outputs become answers."""

    decoder: Decoder
    readout: Readout
    notes: list[str]
    plausible: bool = True  # false if they suggest that it was fed wrongly, though they score well
    best_merits: np.ndarray | None = None  # each sample's, had nothing been stated of the outputs


class Objective:
    """The class reads labels and ends a network. An instance, with a fitted decoder, trains and scores.

    Every objective has a *merit* for each sample, where higher is better. The metric is a function of its mean.
    """

    name: ClassVar[str]
    head: ClassVar[dict[str, str]]  # options of the last dense layer, its name among them
    baseline_name: ClassVar[str]  # of the best constant prediction
    ensemble_name: ClassVar[str]  # of the tree ensemble that a network should beat
    aliases: ClassVar[dict[str, str]] = {}  # more names for keys of a command's JSON
    bears_clipping: ClassVar[bool] = True  # cutting off rare, large activations costs little
    chance_loss: float  # of a model that knows nothing

    def __init__(self, decoder: Decoder) -> None:
        self.decoder, self.metric = decoder, decoder.metric

    # Data

    @staticmethod
    def claims(columns: LabelColumns) -> bool:
        """Whether these labels leave no doubt that they are meant for this objective, and not for the default."""
        return False

    @staticmethod
    def read(columns: LabelColumns, chosen: bool) -> Labels:
        """`chosen` says that the user named this objective."""
        raise NotImplementedError

    def describe(self) -> list[str]:
        """Sentences for the summary of a data set."""
        raise NotImplementedError

    def untested(self, labels: np.ndarray) -> list[str]:
        """The outputs on which these test labels say nothing."""
        return []

    def calibration(self, labels: np.ndarray, count: int) -> np.ndarray:
        """The places of about `count` of these shuffled labels, whose samples will set the ranges for quantization."""
        raise NotImplementedError

    # Training

    @staticmethod
    def activate(x: Any) -> Any:
        """The model's outputs from its last linear layer, in float32 even under mixed precision."""
        raise NotImplementedError

    @staticmethod
    def adapt(tuning: Tuning) -> Tuning:
        """A builder's settings, as they suit this objective."""
        return tuning

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """The labels as `losses` takes them."""
        return labels

    def losses(self, outputs: Any, targets: Any, plan: Plan) -> tuple[Any, Any, Any]:
        """Tensors of each sample's loss, its merit, and how far it is from learned (see `training.sampling`)."""
        raise NotImplementedError

    def validation_loss(self, outputs: np.ndarray, labels: np.ndarray) -> float:
        """Raises if the outputs can't be this objective's."""
        raise NotImplementedError

    # Scoring

    def merits(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def weights(self, labels: np.ndarray) -> np.ndarray | None:
        """How much each sample counts in choosing a model; None if all count alike."""
        return None

    def as_good(self, merits: np.ndarray, lead: Estimate) -> bool:
        """Whether a model may stand in for a better one, which has these merits and this lead over it."""
        return lead.within_noise()

    def score(self, merit: float) -> float:
        """The metric, from the mean merit."""
        raise NotImplementedError

    def margins(self, merits: np.ndarray) -> tuple[float, float]:
        """How far the 95% interval of the mean merit reaches down and up, if samples are independent."""
        raise NotImplementedError

    def goal(self, usual: float) -> float:
        """A score a little short of the `usual` one, for timing how soon a model gets there."""
        raise NotImplementedError

    def excess_loss(self, ours: np.ndarray, reference: np.ndarray, labels: np.ndarray, tolerance: float) -> str | None:
        """What a file's outputs lose beside the reference's, if that is more than the `tolerance` (a fraction)."""
        raise NotImplementedError

    def headline(self, result: Json) -> tuple[str, str]:
        """What `train` says of the validation and of the test score, beyond the score itself."""
        raise NotImplementedError

    def with_aliases(self, keys: Json) -> Json:
        return keys | {alias: keys[key] for key, alias in self.aliases.items() if key in keys}

    # Models that were trained elsewhere

    def interpret(self, outputs: np.ndarray, labels: np.ndarray, hints: OutputHints) -> Interpretation:
        """The reading of a model's own outputs that best fits these labels."""
        raise NotImplementedError

    @staticmethod
    def assume(outputs: np.ndarray, hints: OutputHints) -> Interpretation | None:
        """The same without labels, if the hints are enough."""
        return None

    def translated(self, predictions: np.ndarray, names: list[str]) -> np.ndarray:
        """Those of a model whose outputs have these names, in the form of this decoder's."""
        return predictions

    # Yardsticks and diagnosis

    def baseline(self, count: int) -> np.ndarray:
        """The outputs of the best constant prediction, for so many samples."""
        raise NotImplementedError

    def ensemble(self, x: np.ndarray, labels: np.ndarray) -> Any:
        """The tree ensemble, fitted to these shuffled rows. It has scikit-learn's `predict`."""
        raise NotImplementedError

    def skill(self, outputs: np.ndarray, labels: np.ndarray) -> Skill:
        raise NotImplementedError

    def bins(self, labels: np.ndarray) -> np.ndarray:
        """A small number for each sample, shared by those whose inputs should be alike."""
        raise NotImplementedError

    def label_shift(self, labels: np.ndarray) -> str | None:
        """How these validation labels are unlike those of training, if they clearly are."""
        raise NotImplementedError


OBJECTIVES: Registry[type[Objective]] = Registry(__name__, "OBJECTIVE")


def fitted(decoder: Decoder) -> Objective:
    return OBJECTIVES[decoder.task](decoder)


def read_labels(columns: LabelColumns, task: str | None) -> Labels:
    """By the objective that --task names, or else by the one that the labels suggest."""
    objective = OBJECTIVES[task] if task else next((one for one in OBJECTIVES if one.claims(columns)), None)
    return (objective or OBJECTIVES[DEFAULT]).read(columns, chosen=bool(task))


def untested_note(names: list[str], untested: list[str]) -> list[str]:
    """A note on the classes that test figures leave out, if there are any."""
    covered = f"{len(names) - len(untested)} of {len(names)} classes"
    return [f"Test figures cover {covered}: there are no test samples of {listed(untested)}."] if untested else []
