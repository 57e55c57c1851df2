"""The recurrent cells' equations. Torch's fused cells hide their gates, and can't be packed."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnviz.models.hooks import RecurrentInput

Values = dict[str, Tensor]


def _step_lstm(x: Tensor, recurrent: Tensor, last: Values) -> Values:
    """Hochreiter and Schmidhuber 1997, with the forget gate of Gers et al. 2000."""
    i, f, g, o = (x + recurrent).chunk(4, dim=-1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    c = f * last["cell state"] + i * g
    gates = {"forget gate": f, "input gate": i, "output gate": o}
    return gates | {"candidate": g, "cell state": c, "output": o * c.tanh()}


def _step_gru(x: Tensor, recurrent: Tensor, last: Values) -> Values:
    """Cho et al. 2014, equations 5 to 8. An update gate near 1 keeps the old state."""
    (x_r, x_z, x_n), (h_r, h_z, h_n) = x.chunk(3, dim=-1), recurrent.chunk(3, dim=-1)
    r, z = (x_r + h_r).sigmoid(), (x_z + h_z).sigmoid()
    n = (x_n + r * h_n).tanh()
    h = z * last["output"] + (1 - z) * n
    return {"update gate": z, "reset gate": r, "candidate": n, "output": h}


def _step_rnn(x: Tensor, recurrent: Tensor, last: Values) -> Values:
    return {"output": (x + recurrent).tanh()}


CELL_EQUATIONS = {nn.LSTM: _step_lstm, nn.GRU: _step_gru, nn.RNN: _step_rnn}
STATE_NAMES = ("output", "cell state")


def unroll_gates(reading: RecurrentInput) -> dict[str, Values]:
    """By direction and then by name, [position, hidden], in the text's order."""
    rnn, halves = reading.rnn, {}
    for suffix in ("", "_reverse") if rnn.bidirectional else ("",):
        w_x, b_x, w_h, b_h = (
            getattr(rnn, f"{part}_{of}_l0{suffix}")
            for of in ("ih", "hh")
            for part in ("weight", "bias")
        )
        start = w_h.new_zeros(2, w_h.shape[1]) if reading.start is None else reading.start[:, 0, 0]
        steps = [dict(zip(STATE_NAMES, start, strict=False))]
        backwards = bool(suffix) != reading.backwards
        inputs = F.linear(reading.inputs[0], w_x, b_x)
        for x in inputs.flip(0) if backwards else inputs:
            steps.append(
                CELL_EQUATIONS[type(rnn)](x, F.linear(steps[-1]["output"], w_h, b_h), steps[-1])
            )
        ordered = steps[:0:-1] if backwards else steps[1:]
        values = {name: torch.stack([step[name] for step in ordered]) for name in steps[-1]}
        halves["backward" if backwards else "forward"] = values
    return halves
