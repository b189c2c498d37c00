"""Runs an exported model in its own framework: export_peer.py MODEL BATCH.npy OUT.npz

The first sample goes alone, and the others together. Paddle's Python is 3.7.
"""

import sys

import numpy as np


def load_onnx(path):
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    feed = session.get_inputs()[0].name
    return lambda batch: {k: session.run([k], {feed: batch})[0] for k in names}


def load_paddle(path):
    from paddle import fluid

    executor = fluid.Executor(fluid.CPUPlace())
    program, (feed,), (fetch,) = fluid.io.load_inference_model(
        path, executor, params_filename="__params__"
    )

    def run(batch):
        (result,) = executor.run(program, {feed: batch}, [fetch], return_numpy=False)
        outputs = {fetch.name: np.array(result)}
        if result.lod():
            outputs["counts"] = np.diff(result.lod()[0])
        return outputs

    return run


def main(model, batch_path, out):
    run = (load_onnx if model.endswith(".onnx") else load_paddle)(model)
    batch = np.load(batch_path)
    first, others = run(batch[:1]), run(batch[1:])
    np.savez(out, **{name: np.concatenate([first[name], others[name]]) for name in first})


if __name__ == "__main__":
    main(*sys.argv[1:])
