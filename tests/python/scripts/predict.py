"""Runs inference models on seeded inputs, under Paddle or Keel. Writes FOLDER.npz for each.

predict.py FOLDER...
"""

import sys

import numpy as np
import paddle.fluid as fluid

exe = fluid.Executor(fluid.CPUPlace())
for folder in sys.argv[1:]:
    with fluid.scope_guard(fluid.core.Scope()):
        program, [name], targets = fluid.io.load_inference_model(folder, exe)
        shape = (3, *program.global_block().var(name).shape[1:])
        feed = {name: np.random.RandomState(0).normal(size=shape).astype("float32")}
        first = exe.run(program, feed=feed, fetch_list=targets, return_numpy=False)[0]
        np.savez(folder + ".npz", values=np.array(first), lod=first.lod())
