"""Several corpora, initial weights, a teacher and an extended vocabulary."""

from collections import Counter
from pathlib import Path

import pytest
import torch
from numpy.testing import assert_allclose
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from support import make_recipe, make_reversals, make_tiny_model

from attnviz import Forced, InputError, decode, load, train_model
from attnviz.data.corpus import Corpus
from attnviz.models.backends.base import Backend
from attnviz.models.model import Model
from attnviz.models.weights import deserialize_weights, serialize_weights
from attnviz.training.epochs import EpochDataset, WeightedCorpus
from attnviz.training.transfer import list_pieces, load_teacher

STORED = Path(__file__).parents[1] / "stored"
RECIPE = '[model]\nunit = "character"\n[model.network]\nfamily = "recurrent"\nhidden = 16\n'


def write_pairs(path, pairs):
    path.write_text("source\ttarget\n" + "".join(f"{s}\t{t}\n" for s, t in pairs), "utf-8")
    return path


def test_an_epoch_follows_each_phases_weights_and_skips_repeated_pairs():
    model = make_tiny_model("luong")
    corpora = [
        WeightedCorpus(Corpus.of("a", [("a" * n, "a") for n in range(1, 11)]), (2, 1)),
        WeightedCorpus(
            Corpus.of("b", [("a", "a"), *(("b" * n, "b") for n in range(1, 11))]), (0.5, 0)
        ),
    ]
    dataset = EpochDataset(model, make_recipe({"family": "recurrent"}), corpora)
    for phase, expected in enumerate([{"a": 20, "b": 5}, {"a": 10}]):
        batches = next(dataset.iterate_epochs(phase, 0))
        ids = torch.cat([batch.source[:, 0] for batch in batches]).tolist()
        assert Counter(model.get_piece(id_).text for id_ in ids) == expected


def test_a_recipe_reads_its_corpora_from_a_directory(tmp_path):
    (tmp_path / "data").mkdir()
    write_pairs(tmp_path / "data/a.tsv", make_reversals(30).pairs)
    write_pairs(tmp_path / "data/dev.tsv", make_reversals(5, seed=1).pairs)
    write_pairs(tmp_path / "own.tsv", [("xyz", "zyx")])
    files = '{file = "a.tsv"}, {file = "./own.tsv", weight = 0, final_weight = 5}'
    (tmp_path / "r.toml").write_text(f'corpora = [{files}]\ndev = ["dev.tsv"]\n{RECIPE}')
    output = train_model(tmp_path / "r.toml", tmp_path / "data", output_directory=tmp_path / "m")
    assert "31 pairs" in (output / "card.md").read_text()
    assert "x" in list_pieces(load(output))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "2 weights were given for 1"),
        ({"weights": [0]}, "Every weight is 0"),
        ({"weights": [-1]}, "weight must be"),
        ({"init_from": "google-t5/t5-small"}, "not a model that attnviz trained"),
    ],
)
def test_bad_options_are_named(tmp_path, options, message):
    data = write_pairs(tmp_path / "a.tsv", make_reversals(30).pairs)
    with pytest.raises(InputError, match=message):
        train_model("toy-reverse", data, output_directory=tmp_path / "m", **options)


def test_initial_weights_keep_their_ids_and_gain_new_characters(tmp_path):
    data = write_pairs(tmp_path / "a.tsv", [(f"The ñu {n}.", f"El ñu {n}.") for n in range(9)])
    (tmp_path / "r.toml").write_text(f"{RECIPE}[schedule]\nupdates = 2\nlearning_rate = 1e-9\n")
    output = train_model(
        tmp_path / "r.toml", data, output_directory=tmp_path / "m", init_from=STORED / "model-1"
    )
    initial, tuned = load(STORED / "model-1"), load(output)
    assert list_pieces(tuned)[: len(initial.target)] == list_pieces(initial)
    assert "ñ" in list_pieces(tuned)
    traces = [decode(model, "The dog eats with Tom 7.") for model in (initial, tuned)]
    assert traces[0].best.ids == traces[1].best.ids
    assert_allclose(traces[0].encoder_states, traces[1].encoder_states, atol=1e-3)


def test_a_teacher_is_renumbered_to_the_students_ids(tmp_path):
    original = make_tiny_model("transformer", letters="hhhggfabcde", directory=tmp_path / "teacher")
    student = make_tiny_model("luong")
    assert list_pieces(original) != list_pieces(student)
    network = load_teacher(tmp_path / "teacher", student)
    renumbered = Model("t", original.config, Backend(network), student.source, student.target)
    a, b = (decode(model, "ahg", Forced("gha")).best.log_probs for model in (original, renumbered))
    assert_allclose(a, b, atol=0.02)
    with pytest.raises(InputError, match="lacks 2 of the student's pieces"):
        load_teacher(tmp_path / "teacher", make_tiny_model("luong", letters="abxy"))


def test_int8_storage_is_within_half_a_step_of_each_row():
    network = make_tiny_model("luong").network
    stored = deserialize_weights(serialize_weights(network, "int8"))
    for name, parameter in network.named_parameters():
        limit = parameter.abs().amax(dim=-1, keepdim=True) * (0.5 / 127 + 1e-3)
        assert ((stored[name] - parameter).abs() <= limit).all()


def test_a_recipes_vocabulary_replaces_that_of_the_initial_model(tmp_path):
    initial = load(STORED / "model-1")
    proto = ModelProto.FromString((STORED / "model-1/pieces.model").read_bytes())
    first, second = "o", "7"
    proto.pieces.add(piece=first + second, score=-20)
    (tmp_path / "pieces.model").write_bytes(proto.SerializeToString())
    data = write_pairs(tmp_path / "a.tsv", [(f"The dog {n}.", f"El perro {n}.") for n in range(9)])
    (tmp_path / "r.toml").write_text(
        'vocabulary = "pieces.model"\n[model.network]\nfamily = "recurrent"\n'
        f"vocab = {len(proto.pieces)}\n[schedule]\nupdates = 2\nlearning_rate = 1e-9\n"
    )
    output = train_model(
        tmp_path / "r.toml", data, output_directory=tmp_path / "m", init_from=STORED / "model-1"
    )
    pieces, embeddings = list_pieces(initial), initial.network.output.weight.detach()
    expected = embeddings[[pieces.index(first), pieces.index(second)]].mean(dim=0)
    actual = load(output).network.output.weight.detach()
    assert_allclose(actual, torch.cat([embeddings, expected[None]]), atol=1e-3)
