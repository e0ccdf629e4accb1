"""Exports a network to ONNX, and loads ONNX weights for fine-tuning."""

import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from garden_core.errors import RunError
from garden_policy.onnx_model import METADATA_KEY, ModelMetadata, OnnxModel
from garden_policy.training.networks import ActorCritic, RecurrentStep

LOGIT_TOLERANCE = 2e-3


def export_onnx(network: ActorCritic, metadata: ModelMetadata, observations: np.ndarray) -> bytes:
    """Return the ONNX bytes, verified against torch on `observations[day, row, feature]`."""
    step = RecurrentStep(network).eval()
    example = torch.zeros(2, len(metadata.features)), step.create_initial_state(2)
    rows = {0: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Optimization would rename the weights, which `load_onnx_weights` finds by name.
        program = torch.onnx.export(
            step,
            example,
            input_names=["observation", "state"],
            output_names=["logits", "next_state"],
            dynamic_shapes=(rows, rows),
            optimize=False,
            verbose=False,
        )
    assert program
    proto = program.model_proto
    # The exporter's metadata contains local file paths.
    graph = proto.graph
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        element.ClearField("metadata_props")
    onnx.helper.set_model_props(proto, {METADATA_KEY: metadata.model_dump_json()})
    content = proto.SerializeToString()
    if (
        error := compute_export_error(network, OnnxModel(content, "the export"), observations)
    ) > LOGIT_TOLERANCE:
        raise RunError(f"the exported model differs from the network by {error:.2g} in its logits")
    return content


def compute_export_error(network: ActorCritic, model: OnnxModel, observations: np.ndarray) -> float:
    """Return the maximum logit difference between torch (per sequence) and ONNX (per day)."""
    observations = observations.astype(np.float32)
    with torch.no_grad():
        expected = network.compute_logits(network(torch.from_numpy(observations))).numpy()
    state = np.zeros((observations.shape[1], model.state_size), np.float32)
    errors = []
    for observation, logits in zip(observations, expected, strict=True):
        actual, state = model.step(observation, state)
        errors.append(np.abs(actual - logits).max())
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


def load_onnx_weights(model: OnnxModel) -> dict[str, torch.Tensor]:
    """Return the actor's weights by state-dict key. The ONNX model has no critic."""
    weights = {}
    for tensor in onnx.load_from_string(model.content).graph.initializer:
        module_name, _, name = tensor.name.partition(".")
        name = f"lstm.{name}_l0" if module_name == "cell" else name
        weights[name] = torch.tensor(numpy_helper.to_array(tensor))
    return weights
