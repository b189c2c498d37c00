"""A three-layer ELU network, trained with Adamax on all places by a ParallelExecutor.

    keel-paddle mlp.py --epochs 300 --use_mkldnn
    CPU_NUM=4 keel-paddle mlp.py --epochs 300

The data are generated: ten noisy clusters in 128 dimensions.
"""

import argparse
import inspect
import time

import numpy as np
import paddle
import paddle.fluid as fluid

FEATURES, HIDDEN, CLASSES = 128, 470, 10


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--samples", type=int, default=4096, help="for training")
    parser.add_argument("--batch_size", type=int, default=128, help="over all places")
    parser.add_argument("--learning_rate", type=float, default=0.001)
    parser.add_argument("--use_gpu", action="store_true")
    parser.add_argument("--use_mkldnn", action="store_true")
    parser.add_argument("--log_period", type=int, default=100, help="in steps")
    parser.add_argument("--weights", help="a folder of parameters to start from")
    parser.add_argument("--save_dir", default="mlp_model")
    return parser.parse_args()


def dense(x, size, act, use_mkldnn):
    # Fluid 0.14 takes the switch here. Later releases have it only on some ops.
    if "use_mkldnn" in inspect.signature(fluid.layers.fc).parameters:
        return fluid.layers.fc(x, size, act=act, use_mkldnn=use_mkldnn)
    y = fluid.layers.fc(x, size, act=act)
    if y.op.has_attr("use_mkldnn"):
        y.op._set_attr("use_mkldnn", use_mkldnn)
    return y


def network(features, use_mkldnn):
    hidden = dense(features, HIDDEN, "elu", use_mkldnn)
    hidden = dense(hidden, HIDDEN, "elu", use_mkldnn)
    return dense(hidden, CLASSES, "softmax", use_mkldnn)


def clusters(count, seed):
    """A reader of (features, label)."""
    centres = np.random.RandomState(0).normal(scale=0.3, size=(CLASSES, FEATURES))
    random = np.random.RandomState(seed)
    labels = random.randint(CLASSES, size=count)
    points = (centres[labels] + random.normal(size=(count, FEATURES))).astype("float32")
    return lambda: zip(points, labels)


def main(args):
    features = fluid.layers.data("features", shape=[FEATURES], dtype="float32")
    label = fluid.layers.data("label", shape=[1], dtype="int64")
    prediction = network(features, args.use_mkldnn)
    loss = fluid.layers.mean(fluid.layers.cross_entropy(prediction, label))
    accuracy = fluid.layers.accuracy(prediction, label)
    test_program = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.Adamax(args.learning_rate).minimize(loss)

    place = fluid.CUDAPlace(0) if args.use_gpu else fluid.CPUPlace()
    exe = fluid.Executor(place)
    fluid.default_startup_program().random_seed = 1
    exe.run(fluid.default_startup_program())
    if args.weights:
        fluid.io.load_params(exe, args.weights)

    trainer = fluid.ParallelExecutor(use_cuda=args.use_gpu, loss_name=loss.name)
    feeder = fluid.DataFeeder([features, label], place)
    batches = paddle.batch(clusters(args.samples, seed=1), args.batch_size, drop_last=True)

    step, start = 0, time.perf_counter()
    for _ in range(args.epochs):
        for batch in batches():
            [losses] = trainer.run([loss.name], feed=feeder.feed(batch))  # one for each place
            if step % args.log_period == 0:
                print(f"step {step} loss {np.mean(losses):.7g}")
            step += 1
    print(f"{step} steps in {time.perf_counter() - start:.2f} s")

    held_out = list(clusters(512, seed=2)())
    [score] = exe.run(test_program, feed=feeder.feed(held_out), fetch_list=[accuracy])
    print(f"test accuracy {score[0]:.4f}")
    fluid.io.save_inference_model(args.save_dir, [features.name], [prediction], exe)


if __name__ == "__main__":
    main(parse_arguments())
