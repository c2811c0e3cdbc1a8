"""The requests that TensorFlow Serving replays before it offers an export."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import tensorflow as tf
from google.protobuf.wrappers_pb2 import BytesValue


def write_warmup(export: Path, inputs: Mapping[str, Sequence[tf.TensorSpec]], item: str) -> None:
    """Writes one request for each signature of `inputs`, with a history of this one item."""
    folder = export / "assets.extra"
    folder.mkdir()
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for signature, specs in inputs.items():
            writer.write(_prediction_log(signature, specs, item))


def _prediction_log(signature: str, specs: Sequence[tf.TensorSpec], item: str) -> bytes:
    """Spells out the message, since the package that defines it pins TensorFlow and protobuf."""
    request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
    for spec in specs:
        value = {"history": item, "candidates": item, "k": 1}.get(spec.name)
        shape = [1] * spec.shape.rank
        tensor = tf.zeros(shape, spec.dtype) if value is None else tf.fill(shape, value)
        proto = tf.make_tensor_proto(tensor.numpy(), spec.dtype).SerializeToString()
        request += _field(2, _field(1, spec.name.encode()) + _field(2, proto))  # inputs[name]
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, content: bytes) -> bytes:
    """A `BytesValue` is one such field, whose first byte holds the number 1."""
    return bytes([number << 3 | 2]) + BytesValue(value=content).SerializeToString()[1:]
