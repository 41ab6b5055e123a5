"""A likelihood built of ONNX Runtime, Keras and numba, evaluated for ever."""

import numba
import numpy as np
import onnxruntime
import tensorflow as tf
from onnx import TensorProto, helper, numpy_helper

WIDTH = 1024
x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, WIDTH]) for name in "xy")
weights = numpy_helper.from_array(np.ones((WIDTH, WIDTH), "f"), "w")
graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model.SerializeToString(), options)
layers = tf.keras.layers
network = tf.keras.Sequential([layers.Input((WIDTH,)), layers.Dense(2048), layers.Dense(WIDTH)])


@numba.njit
def likelihood(values):
    return np.exp(-values * values).sum()


def evaluate():
    hidden = session.run(None, {"x": np.ones((512, WIDTH), "f")})[0]
    return likelihood(network.predict(hidden, verbose=0, batch_size=512))


evaluate()
print("ready", flush=True)
while True:
    evaluate()
