"""A ResNet that classifies pictures, fed by a DataLoader and run as a CompiledProgram.

    keel-paddle resnet.py
    keel-paddle resnet.py --data_dir flowers --classes 102 --depth 50 --size 224

The folder has train.txt and val.txt, whose lines are `path label`. Without one, the pictures are
generated: noisy stripes, whose class is their direction.
"""

import argparse
from pathlib import Path

import numpy as np
import paddle.fluid as fluid

BLOCKS = {10: [1, 1, 1, 1], 18: [2, 2, 2, 2], 34: [3, 4, 6, 3], 50: [3, 4, 6, 3]}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path)
    parser.add_argument("--samples", type=int, default=512, help="to generate for training")
    parser.add_argument("--classes", type=int, default=6)
    parser.add_argument("--size", type=int, default=64, help="of a picture's side")
    parser.add_argument("--depth", type=int, default=18, choices=BLOCKS)
    parser.add_argument("--width", type=int, default=64, help="the first layer's channels")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--batch_size", type=int, default=32, help="over all places")
    parser.add_argument("--learning_rate", type=float, default=0.01)
    parser.add_argument("--use_gpu", action="store_true")
    parser.add_argument("--log_period", type=int, default=10, help="in steps")
    parser.add_argument("--weights", help="a folder of parameters to start from")
    parser.add_argument("--save_dir", default="resnet_model")
    return parser.parse_args()


def conv_bn(x, filters, size, stride=1, act=None):
    x = fluid.layers.conv2d(x, filters, size, stride, padding=size // 2, bias_attr=False)
    return fluid.layers.batch_norm(x, act=act)


def basic_branch(x, filters, stride):
    return conv_bn(conv_bn(x, filters, 3, stride, "relu"), filters, 3)


def bottleneck_branch(x, filters, stride):
    x = conv_bn(x, filters, 1, act="relu")
    return conv_bn(conv_bn(x, filters, 3, stride, "relu"), 4 * filters, 1)


def resnet(image, depth, width, classes):
    branch = bottleneck_branch if depth >= 50 else basic_branch
    x = conv_bn(image, width, 7, stride=2, act="relu")
    x = fluid.layers.pool2d(x, pool_size=3, pool_type="max", pool_stride=2, pool_padding=1)
    for stage, blocks in enumerate(BLOCKS[depth]):
        for block in range(blocks):
            stride = 2 if stage > 0 and block == 0 else 1
            change = branch(x, width * 2**stage, stride)
            if change.shape != x.shape:
                x = conv_bn(x, change.shape[1], 1, stride)
            x = fluid.layers.elementwise_add(x, change, act="relu")
    x = fluid.layers.pool2d(x, pool_type="avg", global_pooling=True)
    return fluid.layers.fc(x, classes)


def stripes(count, args, seed):
    """A reader of generated (picture, label)."""

    def reader():
        random = np.random.RandomState(seed)
        y, x = np.mgrid[: args.size, : args.size]
        for label in random.randint(args.classes, size=count):
            angle = np.pi * label / args.classes
            wave = np.sin(0.7 * (x * np.cos(angle) + y * np.sin(angle)) + random.uniform(0, 7))
            yield (wave + random.normal(size=(3, *wave.shape))).astype("float32"), label

    return reader


def photos(list_file, args, training):
    """A reader of the (picture, label) in a list. For training they are shuffled and mirrored."""
    from PIL import Image, ImageOps

    lines = [line.rsplit(maxsplit=1) for line in list_file.read_text().splitlines() if line]
    random = np.random.RandomState(1)

    def reader():
        if training:
            random.shuffle(lines)
        for path, label in lines:
            photo = Image.open(list_file.parent / path).convert("RGB")
            photo = ImageOps.fit(photo, (args.size, args.size))
            if training and random.rand() < 0.5:
                photo = ImageOps.mirror(photo)
            yield np.asarray(photo, "float32").transpose(2, 0, 1) / 127.5 - 1, int(label)

    return reader


def main(args):
    image = fluid.data("image", [None, 3, args.size, args.size], "float32")
    label = fluid.data("label", [None, 1], "int64")
    logits = resnet(image, args.depth, args.width, args.classes)
    prediction = fluid.layers.softmax(logits)
    loss = fluid.layers.mean(fluid.layers.softmax_with_cross_entropy(logits, label))
    accuracy = fluid.layers.accuracy(prediction, label)
    test_program = fluid.default_main_program().clone(for_test=True)

    if args.data_dir:
        train_reader = photos(args.data_dir / "train.txt", args, training=True)
        test_reader = photos(args.data_dir / "val.txt", args, training=False)
        samples = len((args.data_dir / "train.txt").read_text().splitlines())
    else:
        train_reader = stripes(args.samples, args, seed=1)
        test_reader = stripes(args.samples // 4, args, seed=2)
        samples = args.samples

    steps = args.epochs * (samples // args.batch_size)
    rates = [args.learning_rate * factor for factor in (1, 0.1, 0.01)]
    fluid.optimizer.Momentum(
        learning_rate=fluid.layers.piecewise_decay([steps // 2, steps * 3 // 4], rates),
        momentum=0.9,
        regularization=fluid.regularizer.L2Decay(1e-4),
    ).minimize(loss)

    places = fluid.cuda_places() if args.use_gpu else fluid.cpu_places()
    exe = fluid.Executor(places[0])
    fluid.default_startup_program().random_seed = 1
    exe.run(fluid.default_startup_program())
    if args.weights:
        fluid.io.load_params(exe, args.weights)

    program = fluid.CompiledProgram(fluid.default_main_program()).with_data_parallel(loss.name)
    loader = fluid.io.DataLoader.from_generator([image, label], capacity=4)
    # A loader gives each place a whole batch of its own.
    loader.set_sample_generator(train_reader, args.batch_size // len(places), places=places)
    feeder = fluid.DataFeeder([image, label], places[0])

    step = 0
    for epoch in range(args.epochs):
        for feed in loader():
            [losses] = exe.run(program, feed=feed, fetch_list=[loss])
            if step % args.log_period == 0:
                print(f"step {step} loss {np.mean(losses):.7g}")
            step += 1
        score = fluid.metrics.Accuracy()
        for batch in fluid.io.batch(test_reader, args.batch_size)():
            [share] = exe.run(test_program, feed=feeder.feed(batch), fetch_list=[accuracy])
            score.update(float(share[0]), weight=len(batch))
        print(f"epoch {epoch} test accuracy {score.eval():.4f}")

    fluid.io.save_inference_model(args.save_dir, [image.name], [prediction], exe, test_program)


if __name__ == "__main__":
    main(parse_arguments())
