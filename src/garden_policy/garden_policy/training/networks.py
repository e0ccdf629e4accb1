"""The thesis's networks and the per-plant one.

A network reads sequences `[day, row, feature]`. A row is a bed for `ThesisNetwork` and a plant for
`PlantNetwork`, and has one output slot per plant that it controls.

Submodule attribute names are keys in training checkpoints and in ONNX initializers.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from garden_policy.action_space import ObservationType

HIDDEN_SIZE = 128
LSTM_SIZE = 64
# With a cut probability near 0.5, an untrained policy would never observe a mature plant.
INITIAL_CUT_LOGIT = -3.5
# Checkpoint key of `PlantNetwork`'s value head.
VALUE_HEAD_KEY = "appraisal"


@dataclass(frozen=True)
class NetworkShape:
    features: tuple[str, ...]
    slot_count: int
    dose_levels: int
    critic_features: int


class ActorCritic(nn.Module):
    """An encoder, an optional LSTM, and logits for each slot: its dose levels, then its cut."""

    def __init__(
        self, shape: NetworkShape, encoder: nn.Module, encoded_size: int, use_lstm: bool
    ) -> None:
        super().__init__()
        self.shape = shape
        self.encoder = encoder
        self.lstm = nn.LSTM(encoded_size, LSTM_SIZE) if use_lstm else None
        self.actor = nn.Linear(LSTM_SIZE, shape.slot_count * (shape.dose_levels + 1))
        nn.init.normal_(self.actor.weight, std=0.001)
        nn.init.zeros_(self.actor.bias)

    def decode_hidden(self, encoded: Tensor, recurrent: Tensor) -> Tensor:
        """Return the last hidden layer. Without an LSTM, `recurrent` is `encoded`."""
        raise NotImplementedError

    def compute_value(
        self, hidden: Tensor, observation: Tensor, privileged_features: Tensor
    ) -> Tensor:
        raise NotImplementedError

    def compute_logits(self, hidden: Tensor) -> Tensor:
        return self.actor(hidden).unflatten(-1, (self.shape.slot_count, -1))

    def forward(self, observation: Tensor) -> Tensor:
        """Return the last hidden layer for whole sequences, with one LSTM call."""
        encoded = self.encoder(observation)
        return self.decode_hidden(encoded, self.lstm(encoded)[0] if self.lstm else encoded)


class ThesisNetwork(ActorCritic):
    """Two tanh layers, the LSTM and a linear layer, shared by the policy and the value."""

    def __init__(self, shape: NetworkShape, use_lstm: bool) -> None:
        encoder = nn.Sequential(
            nn.Linear(len(shape.features), HIDDEN_SIZE),
            nn.Tanh(),
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
            nn.Tanh(),
        )
        super().__init__(shape, encoder, HIDDEN_SIZE, use_lstm)
        self.linear = nn.Linear(LSTM_SIZE if use_lstm else HIDDEN_SIZE, LSTM_SIZE)
        self.critic = nn.Linear(LSTM_SIZE, 1)

    def decode_hidden(self, encoded: Tensor, recurrent: Tensor) -> Tensor:
        return self.linear(recurrent)

    def compute_value(
        self, hidden: Tensor, observation: Tensor, privileged_features: Tensor
    ) -> Tensor:
        return self.critic(hidden).squeeze(-1)


class PlantNetwork(ActorCritic):
    """Shares its weights across plants. The critic uses privileged state and is not exported."""

    def __init__(self, shape: NetworkShape, use_lstm: bool) -> None:
        super().__init__(
            shape, _build_relu_mlp(len(shape.features), HIDDEN_SIZE, LSTM_SIZE), LSTM_SIZE, use_lstm
        )
        self.decoder = _build_relu_mlp(2 * LSTM_SIZE, LSTM_SIZE)
        self.critic = _build_relu_mlp(
            len(shape.features) + shape.critic_features, HIDDEN_SIZE, HIDDEN_SIZE
        )
        value_head = nn.Linear(HIDDEN_SIZE, shape.critic_features)
        nn.init.zeros_(value_head.weight)
        value_head.bias.data = torch.eye(shape.critic_features)[0].clone()
        self.add_module(VALUE_HEAD_KEY, value_head)
        self.actor.bias.data[-1] = INITIAL_CUT_LOGIT

    def decode_hidden(self, encoded: Tensor, recurrent: Tensor) -> Tensor:
        return self.decoder(torch.cat([encoded, recurrent], -1))

    def compute_value(
        self, hidden: Tensor, observation: Tensor, privileged_features: Tensor
    ) -> Tensor:
        # The privileged features are mostly centered over copies; value is near linear in them.
        value_head = self.get_submodule(VALUE_HEAD_KEY)
        coefficients = value_head(
            self.critic(torch.cat([observation, privileged_features.tanh()], -1))
        )
        return (coefficients * privileged_features).sum(-1)


class RecurrentStep(nn.Module):
    """Runs a network one day at a time, with explicit recurrent state. This module is exported."""

    def __init__(self, network: ActorCritic) -> None:
        super().__init__()
        self.network = network
        self.cell = None
        if network.lstm:
            self.cell = nn.LSTMCell(network.lstm.input_size, LSTM_SIZE)
            weights = network.lstm.state_dict().items()
            self.cell.load_state_dict(
                {name.removesuffix("_l0"): tensor for name, tensor in weights}
            )

    def create_initial_state(self, row_count: int) -> Tensor:
        return torch.zeros(row_count, 2 * LSTM_SIZE)

    def forward(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        recurrent = encoded = self.network.encoder(observation)
        if self.cell:
            recurrent, cell_state = self.cell(encoded, (state[:, :LSTM_SIZE], state[:, LSTM_SIZE:]))
            state = torch.cat([recurrent, cell_state], -1)
        else:
            # An output that is also an input would lose one of its two names in the export.
            state = torch.zeros_like(state)
        return self.network.compute_logits(self.network.decode_hidden(encoded, recurrent)), state


def build_network(
    observation_type: ObservationType,
    shape: NetworkShape,
    use_lstm: bool,
    weights: dict[str, np.ndarray] | None = None,
) -> ActorCritic:
    network = (PlantNetwork if observation_type == "plant" else ThesisNetwork)(shape, use_lstm)
    if weights:
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network


def _build_relu_mlp(*widths: int) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layer = nn.Linear(inputs, outputs)
        nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(layer.bias)
        layers.extend([layer, nn.ReLU(inplace=True)])
    return layers
