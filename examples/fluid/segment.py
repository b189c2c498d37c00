"""A small encoder and decoder that gives each pixel a class, run by a plain Executor.

    keel-paddle segment.py
    keel-paddle segment.py --data_dir camvid --classes 11 --size 192 --epochs 60

The folder has train.txt and val.txt, whose lines are `photo mask`. A mask's values are classes,
and any other value is ignored. Without a folder, the pictures are generated: red, green and blue
discs on noise.
"""

import argparse
from pathlib import Path

import numpy as np
import paddle
import paddle.fluid as fluid

IGNORED = 255


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path)
    parser.add_argument("--samples", type=int, default=256, help="to generate for training")
    parser.add_argument("--classes", type=int, default=4)
    parser.add_argument("--size", type=int, default=64, help="of a picture's side, a multiple of 8")
    parser.add_argument("--width", type=int, default=16, help="the first layer's channels")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--batch_size", type=int, default=8)
    parser.add_argument("--learning_rate", type=float, default=0.003)
    parser.add_argument("--use_gpu", action="store_true")
    parser.add_argument("--log_period", type=int, default=10, help="in steps")
    parser.add_argument("--weights", help="a folder of parameters to start from")
    parser.add_argument("--save_dir", default="segment_model")
    return parser.parse_args()


def conv_bn(x, filters, stride=1, dilation=1):
    x = fluid.layers.conv2d(x, filters, 3, stride, dilation, dilation, bias_attr=False)
    return fluid.layers.batch_norm(x, act="relu")


def network(image, width, classes):
    """Logits, as [N, classes, H, W]."""
    half = conv_bn(image, width, stride=2)
    quarter = conv_bn(half, 2 * width, stride=2)
    eighth = fluid.layers.pool2d(quarter, pool_size=2, pool_type="max", pool_stride=2)
    context = fluid.layers.concat([conv_bn(eighth, 2 * width, dilation=d) for d in (1, 2)], axis=1)

    x = fluid.layers.resize_bilinear(context, out_shape=quarter.shape[2:])
    x = conv_bn(fluid.layers.concat([x, quarter], axis=1), 2 * width)
    x = fluid.layers.conv2d_transpose(x, width, filter_size=4, padding=1, stride=2, act="relu")
    x = fluid.layers.conv2d(conv_bn(x + half, width), classes, 1)
    return fluid.layers.resize_bilinear(x, out_shape=image.shape[2:])


def pixel_loss(logits, mask):
    """The mean cross-entropy of the pixels that have a class."""
    classes = logits.shape[1]
    logits = fluid.layers.reshape(fluid.layers.transpose(logits, [0, 2, 3, 1]), [-1, classes])
    labels = fluid.layers.reshape(mask, [-1, 1])
    # Not ignore_index, which Paddle 1.8 obeys in the loss but not in its gradient on a CPU.
    has_class = fluid.layers.less_than(labels, fluid.layers.fill_constant([1], "int64", classes))
    labels = labels * fluid.layers.cast(has_class, "int64")
    weights = fluid.layers.cast(has_class, "float32")
    labels.stop_gradient = weights.stop_gradient = True
    losses = fluid.layers.softmax_with_cross_entropy(logits, labels) * weights
    return fluid.layers.mean(losses) / (fluid.layers.mean(weights) + 1e-7)


def discs(count, size, seed):
    """A reader of generated (picture, mask). The rim of a disc has no class."""

    def reader():
        random = np.random.RandomState(seed)
        y, x = np.mgrid[:size, :size] / size
        for _ in range(count):
            picture = random.normal(size=(3, size, size)).astype("float32")
            mask = np.zeros((size, size), "int64")
            for colour in random.permutation(3):
                distance = np.hypot(x - random.rand(), y - random.rand()) / random.uniform(0.1, 0.3)
                mask[distance < 1.1] = IGNORED
                mask[distance < 1] = colour + 1
            picture += [mask == colour + 1 for colour in range(3)]
            yield picture, mask

    return reader


def photos(list_file, args, training):
    """A reader of the (picture, mask) in a list. For training they are shuffled and mirrored."""
    from PIL import Image

    lines = [line.split() for line in list_file.read_text().splitlines() if line]
    random = np.random.RandomState(1)
    size = (args.size, args.size)

    def reader():
        if training:
            random.shuffle(lines)
        for photo_path, mask_path in lines:
            photo = Image.open(list_file.parent / photo_path).convert("RGB")
            picture = np.asarray(photo.resize(size, Image.BILINEAR), "float32") / 127.5 - 1
            mask = np.array(Image.open(list_file.parent / mask_path).resize(size, Image.NEAREST))
            mask[mask >= args.classes] = IGNORED
            if training and random.rand() < 0.5:
                picture, mask = picture[:, ::-1], mask[:, ::-1]
            yield picture.transpose(2, 0, 1), mask

    return reader


def mean_iou(exe, program, guess, batches, classes):
    """Over all labelled pixels, and the classes that occur."""
    confusion = np.zeros((classes, classes))
    for batch in batches():
        pictures, masks = map(np.stack, zip(*batch))
        [guesses] = exe.run(program, feed={"image": pictures}, fetch_list=[guess])
        labelled = masks != IGNORED
        np.add.at(confusion, (masks[labelled], guesses[labelled]), 1)
    shared = confusion.diagonal()
    union = confusion.sum(axis=0) + confusion.sum(axis=1) - shared
    return np.mean(shared[union > 0] / union[union > 0])


def main(args):
    if args.data_dir:
        train_reader = photos(args.data_dir / "train.txt", args, training=True)
        test_reader = photos(args.data_dir / "val.txt", args, training=False)
        samples = len((args.data_dir / "train.txt").read_text().splitlines())
    else:
        train_reader = discs(args.samples, args.size, seed=1)
        test_reader = discs(args.samples // 4, args.size, seed=2)
        samples = args.samples

    image = fluid.layers.data("image", [3, args.size, args.size])
    logits = network(image, args.width, args.classes)
    guess = fluid.layers.argmax(logits, axis=1)
    test_program = fluid.default_main_program().clone(for_test=True)

    mask = fluid.layers.data("mask", [args.size, args.size], dtype="int64")
    loss = pixel_loss(logits, mask)
    steps = max(1, args.epochs * (samples // args.batch_size))
    rate = fluid.layers.polynomial_decay(args.learning_rate, steps, end_learning_rate=0, power=0.9)
    fluid.optimizer.Adam(rate).minimize(loss)

    place = fluid.CUDAPlace(0) if args.use_gpu else fluid.CPUPlace()
    exe = fluid.Executor(place)
    fluid.default_startup_program().random_seed = 1
    exe.run(fluid.default_startup_program())
    if args.weights:
        fluid.io.load_params(exe, args.weights)

    feeder = fluid.DataFeeder([image, mask], place)
    test_batches = paddle.batch(test_reader, args.batch_size)
    step = 0
    for epoch in range(args.epochs):
        for batch in paddle.batch(train_reader, args.batch_size, drop_last=True)():
            [value] = exe.run(feed=feeder.feed(batch), fetch_list=[loss])
            if step % args.log_period == 0:
                print(f"step {step} loss {value[0]:.7g}")
            step += 1
        score = mean_iou(exe, test_program, guess, test_batches, args.classes)
        print(f"epoch {epoch} test mIoU {score:.4f}")

    fluid.io.save_inference_model(args.save_dir, [image.name], [logits, guess], exe, test_program)


if __name__ == "__main__":
    main(parse_arguments())
