"""TensorFlow Serving's warm-up file, read back with protobuf's own parser."""

import tensorflow as tf
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from tensorflow.core.framework.tensor_pb2 import TensorProto

from mrt_tf.serving.signatures import _INPUTS
from mrt_tf.serving.warmup import write_warmup


def fields(message, number):
    parsed = Empty.FromString(message)
    return [field.data for field in UnknownFieldSet(parsed) if field.field_number == number]


def read_requests(export):
    """Field numbers are those of TensorFlow Serving's prediction_log.proto and predict.proto."""
    path = export / "assets.extra/tf_serving_warmup_requests"
    for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
        [request] = fields(fields(record, 6)[0], 1)
        inputs = {
            fields(entry, 1)[0].decode(): tf.make_ndarray(TensorProto.FromString(*fields(entry, 2)))
            for entry in fields(request, 2)
        }
        yield fields(fields(request, 1)[0], 3)[0].decode(), inputs


def test_each_signature_has_a_request_that_fits_it(tmp_path):
    write_warmup(tmp_path, _INPUTS, item := "é" * 200)
    requests = dict(read_requests(tmp_path))
    assert list(requests) == ["serving_default", "filtered", "timed", "score", "preferences"]
    for name, inputs in requests.items():
        assert inputs["history"].tolist() == [[item.encode()]]
        assert len(inputs) == len(_INPUTS[name])
        assert all(
            spec.is_compatible_with(tf.constant(inputs[spec.name])) for spec in _INPUTS[name]
        )
