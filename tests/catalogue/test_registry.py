import pytest

import catalogue
from catalogue import Task, registry
from catalogue.evaluation import parameters
from catalogue.objectives import OBJECTIVES
from catalogue.runtime.errors import InputError
from tests.support import command, json_command

MNIST = Task("images", (28, 28, 1), 10)
PARAMETERS = {
    "logistic": 7_850,
    "mlp": 101_770,
    "mlp_deep": 242_762,
    "fnn": 535_818,
    "cnn": 421_642,
    "cnn_large": 1_199_882,
    "cnn_gap": 19_466,
    "lstm": 24_458,
}


@pytest.mark.parametrize(("name", "count"), PARAMETERS.items())
def test_reference_models_have_their_published_size(name, count):
    assert parameters(catalogue.get(name).build(MNIST)) == count


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean cnn_gap"):
        catalogue.get("cnn_gpa")
    with pytest.raises(InputError, match="Did you mean dropout"):
        catalogue.get("mlp").options({"dropuot": "0.1"})


def test_options_take_the_type_of_their_default():
    builder = catalogue.get("mlp")
    options = builder.options({"widths": "8,4", "batch_norm": "True", "l2": "1e-3", "dropout": "0.1"})
    assert (options["widths"], options["batch_norm"], options["l2"]) == ((8, 4), True, 0.001)
    model = builder.build(MNIST, **options)
    assert {"BatchNormalization", "Dropout"} <= {type(layer).__name__ for layer in model.layers}
    assert len(model.losses) == 3


@pytest.mark.parametrize("option", [{"dropout": "lots"}, {"dropout": "1.5"}, {"initializer": "x"}, {"widths": "0"}])
def test_bad_options_are_refused(option):
    builder = catalogue.get("mlp")
    with pytest.raises(InputError):
        builder.build(MNIST, **builder.options(option))


def test_the_constant_recipe_brings_kaiming_convolutions():
    assert catalogue.get("cnn").options({}, "constant")["conv_initializer"] == "he_normal"
    assert catalogue.get("cnn").options({})["conv_initializer"] == "glorot_uniform"


def test_a_duplicate_name_is_refused():
    def mlp(task): ...

    with pytest.raises(InputError, match="already"):
        registry.register()(mlp)


def test_listing_shows_a_users_builder(tmp_path):
    (tmp_path / "mine.py").write_text('from catalogue import register\n@register()\ndef mine(task):\n    "Mine."\n')
    listed = json_command("catalogue", "--builders", tmp_path / "mine.py")["builders"]
    assert listed[-1] == {
        "name": "mine",
        "takes": ["images"],
        "tasks": OBJECTIVES.names,
        "summary": "Mine.",
        "options": {},
    }
    (tmp_path / "broken.py").write_text("def (")
    assert "broken.py" in command("catalogue", "--builders", tmp_path / "broken.py", status=2).stderr


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("catalogue", 0),
        ("catalogue.train --help", 0),
        ("catalogue.train nonesuch", 2),
        ("catalogue.train mlp --epochs 0", 2),
        ("catalogue.train mlp --nonesuch", 2),
        ("export --help", 0),
        ("benchmarks --help", 0),
        ("benchmarks.compare --max-size big", 2),
        ("benchmarks.compare --device micro --max-latency 1ms", 2),
    ],
)
def test_help_and_wrong_calls_do_not_wait_for_tensorflow(call, status):
    imports = command(*call.split(), status=status, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "catalogue.cli" in imports
    assert "tensorflow" not in imports
