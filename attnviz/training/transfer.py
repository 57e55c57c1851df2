"""Reuse a trained model: as the initial weights, or as a teacher."""

from itertools import accumulate
from pathlib import Path
from typing import cast

import torch
from torch.nn import functional as F

from attnviz.errors import InputError
from attnviz.models.catalog import locate_model
from attnviz.models.config import CONFIG, ModelConfig
from attnviz.models.interface import Network
from attnviz.models.model import Model, build_network
from attnviz.models.serialization import VOCABULARY, read_model
from attnviz.models.tokenizer import SentencePieceTokenizer

_VOCABULARY_PARAMETERS = ("embedding.weight", "encoder.embedding", "output.bias")


def locate_trained_model(name: str | Path) -> Path:
    _, directory = locate_model(name)
    if directory is None or not (directory / VOCABULARY).is_file():
        raise InputError(
            f"{name} is not a model that attnviz trained. Give a bundled model's name, or a "
            f"directory with {CONFIG} and {VOCABULARY}."
        )
    return directory


@torch.no_grad()
def copy_weights(trained: Model, network: Network, pieces: list[str]) -> None:
    """Fill `network`, whose vocabulary is `pieces`. A new piece starts as the mean of the trained
    pieces that spell it, or keeps its initial values if there are none."""
    trained_ids = {piece: id_ for id_, piece in enumerate(list_pieces(trained))}
    spellings = [_spell_piece(piece, trained_ids) for piece in pieces]
    rows = [row for row, spelling in enumerate(spellings) if spelling]
    ids = torch.tensor([id_ for spelling in spellings for id_ in spelling])
    offsets = torch.tensor([0, *accumulate(len(spellings[row]) for row in rows[:-1])])
    values = dict(trained.network.named_parameters())
    for name, parameter in network.named_parameters():
        if name in _VOCABULARY_PARAMETERS:
            means = F.embedding_bag(ids, values[name].view(len(trained_ids), -1), offsets)
            parameter[rows] = means.view(-1, *parameter.shape[1:])
        else:
            parameter.copy_(values[name])


def _spell_piece(piece: str, ids: dict[str, int]) -> list[int]:
    """The ids of the longest prefixes that make up `piece`, without characters that `ids` lacks."""
    spelling = []
    while piece:
        end = next((end for end in range(len(piece), 0, -1) if piece[:end] in ids), 0)
        if end:
            spelling.append(ids[piece[:end]])
        piece = piece[end or 1 :]
    return spelling


def load_teacher(name: str | Path, student: Model) -> Network:
    """The teacher's network with the student's token ids, on the student's device."""
    teacher, pieces = read_model(locate_trained_model(name)), list_pieces(student)
    config = cast(ModelConfig, teacher.config)
    if missing := set(pieces) - set(list_pieces(teacher)):
        raise InputError(
            f"The teacher {name} lacks {len(missing):,} of the student's pieces. Set the recipe's "
            f"vocabulary to the teacher's {VOCABULARY}, and vocab to its size."
        )
    if config.normalise != cast(ModelConfig, student.config).normalise:
        raise InputError(f'The teacher {name} needs normalise = "{config.normalise}".')
    shape = config.network.model_copy(update={"vocab": len(pieces)})
    limits = student.config.model_dump(include={"max_source", "length_limit"})
    network = build_network(config.model_copy(update={"network": shape, **limits}))
    copy_weights(teacher, network, pieces)
    return network.requires_grad_(False).eval().to(student.device)


def list_pieces(model: Model) -> list[str]:
    return cast(SentencePieceTokenizer, model.target).list_pieces()
