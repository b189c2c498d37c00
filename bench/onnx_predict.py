"""Times ONNX Runtime on one Trial of a classifier that Keel exported."""

import numpy as np
import onnx
import onnxruntime

from bench.trial import Trial

WARM_UP_BATCHES = 2


def network_alone(path: str) -> bytes:
    """Leaves out the standardising and the softmax, which Keel's side is not timed on either."""
    model = onnx.load(path)
    graph = model.graph
    subtract, divide, *_, softmax = graph.node
    assert [node.op_type for node in (subtract, divide, softmax)] == ["Sub", "Div", "Softmax"]
    graph.input[0].name, graph.output[0].name = divide.output[0], softmax.input[0]
    del graph.node[-1], graph.node[:2]
    return bytes(model.SerializeToString())


def main(trial: Trial) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = trial.settings["threads"]
    if trial.settings["flush_denormal"]:
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
    if trial.settings["fixed_batch"]:
        options.add_free_dimension_override_by_name("batch", trial.batch)
    session = onnxruntime.InferenceSession(
        network_alone(trial.model), options, ["CPUExecutionProvider"]
    )
    (image,) = session.get_inputs()
    values = np.random.default_rng(0).uniform(-1, 1, (trial.batch, *image.shape[1:]))
    feed = {image.name: values.astype(np.float32)}
    trial.time(lambda: session.run(None, feed), WARM_UP_BATCHES)


if __name__ == "__main__":
    main(Trial.from_arguments())
