import json

import numpy as np
import onnx
import pytest

from garden_core.errors import InputError
from garden_policy.onnx_model import METADATA_KEY, SHIPPED_MODEL, OnnxModel


def test_model_with_nan_weights_is_rejected():
    model = onnx.load(SHIPPED_MODEL)
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and len(weights.dims) == 2:
            weights.raw_data = np.full(weights.dims, np.nan, np.float32).tobytes()
    with pytest.raises(InputError, match="not numbers"):
        OnnxModel(model.SerializeToString(), "nan.onnx")


def test_format_version_is_checked_before_other_metadata():
    model = onnx.load(SHIPPED_MODEL)
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps({"format_version": 2})})
    with pytest.raises(InputError, match="format version 2"):
        OnnxModel(model.SerializeToString(), "new.onnx")
