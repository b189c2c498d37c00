"""MobileNet-SSD: finds objects. It trains from a py_reader, and is scored by DetectionMAP.

    keel-paddle --group 16 --memory 900M ssd.py --batch_size 64
    keel-paddle ssd.py --data_dir pascalvoc --weights ssd_mobilenet_v1_coco --epochs 120

The folder has label_list, with `background` first, and train.txt and val.txt, whose lines are
`photo annotation` with annotations in VOC's XML. Without one, the pictures are generated: red,
green and blue rectangles on noise.
"""

import argparse
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import paddle
import paddle.fluid as fluid

# The priors' sizes on each feature map, in a picture of 300 pixels.
MIN_SIZES = [[60], [105], [150], [195], [240], [285]]
MAX_SIZES = [[], [150], [195], [240], [285], [300]]
ASPECT_RATIOS = [[2.0]] + [[2.0, 3.0]] * 5


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path)
    parser.add_argument("--samples", type=int, default=256, help="to generate for training")
    parser.add_argument("--size", type=int, default=300, help="of a picture's side")
    parser.add_argument("--scale", type=float, default=1.0, help="of the layers' channels")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch_size", type=int, default=64, help="over all places")
    parser.add_argument("--learning_rate", type=float, default=0.001)
    parser.add_argument("--use_gpu", action="store_true")
    parser.add_argument("--log_period", type=int, default=1, help="in steps")
    parser.add_argument("--weights", type=Path, help="a folder with some or all of the parameters")
    parser.add_argument("--save_dir", default="ssd_model")
    return parser.parse_args()


def conv_bn(x, filters, size, stride=1, groups=1):
    # The body is usually pretrained, so it learns more slowly than the heads.
    weight = fluid.ParamAttr(learning_rate=0.1, initializer=fluid.initializer.MSRA())
    x = fluid.layers.conv2d(
        x,
        num_filters=int(filters),
        filter_size=size,
        stride=stride,
        padding=size // 2,
        groups=groups,
        param_attr=weight,
        bias_attr=False,
        use_cudnn=groups == 1,
    )
    return fluid.layers.batch_norm(x, act="relu")


def mobilenet(image, scale):
    """Six feature maps, from a sixteenth of the picture's side down to one cell."""
    x = conv_bn(image, 32 * scale, 3, stride=2)
    maps = []
    for filters, repeats in [(64, 1), (128, 2), (256, 2), (512, 6), (1024, 2)]:
        for repeat in range(repeats):
            stride = 2 if repeat == 0 and filters > 64 else 1
            x = conv_bn(x, x.shape[1], 3, stride, groups=x.shape[1])
            x = conv_bn(x, filters * scale, 1)
        if filters >= 512:
            maps.append(x)
    for filters in [512, 256, 256, 128]:
        x = conv_bn(conv_bn(x, filters * scale / 2, 1), filters * scale, 3, stride=2)
        maps.append(x)
    return maps


def ssd(image, classes, args):
    """Each prior's offsets and logits, the priors, and their variances."""
    return fluid.layers.multi_box_head(
        inputs=mobilenet(image, args.scale),
        image=image,
        base_size=args.size,
        num_classes=classes,
        min_sizes=[[side * args.size / 300 for side in sides] for sides in MIN_SIZES],
        max_sizes=[[side * args.size / 300 for side in sides] for sides in MAX_SIZES],
        aspect_ratios=ASPECT_RATIOS,
    )


def rectangles(count, size, seed):
    """A reader of generated (picture, boxes, labels, difficult)."""

    def reader():
        random = np.random.RandomState(seed)
        for _ in range(count):
            picture = random.uniform(-0.5, 0.5, (3, size, size)).astype("float32")
            labels = random.randint(1, 4, size=random.randint(1, 4))
            sides = random.uniform(0.2, 0.6, (len(labels), 2))
            corners = random.uniform(0, 1 - sides)
            boxes = np.hstack([corners, corners + sides])
            for label, (left, top, right, bottom) in zip(labels, (boxes * size).astype(int)):
                picture[label - 1, top:bottom, left:right] += 1
            yield picture, boxes, labels, np.zeros_like(labels)

    return reader


def read_objects(annotation, names):
    """The boxes in pixels, labels and marks of difficulty in one of VOC's XML files."""
    objects = ElementTree.parse(annotation).findall("object")
    edges = ["xmin", "ymin", "xmax", "ymax"]
    boxes = [[float(each.findtext(f"bndbox/{edge}")) for edge in edges] for each in objects]
    labels = [names.index(each.findtext("name")) for each in objects]
    difficult = [int(each.findtext("difficult", "0")) for each in objects]
    return np.reshape(boxes, (-1, 4)), np.array(labels), np.array(difficult)


def photos(list_file, names, size, training):
    """A reader of the same from a list. For training they are shuffled and mirrored."""
    from PIL import Image

    lines = [line.split() for line in list_file.read_text().splitlines() if line]
    random = np.random.RandomState(1)

    def reader():
        if training:
            random.shuffle(lines)
        for path, annotation in lines:
            photo = Image.open(list_file.parent / path).convert("RGB")
            picture = np.asarray(photo.resize((size, size), Image.LANCZOS), "float32")
            boxes, labels, difficult = read_objects(list_file.parent / annotation, names)
            boxes /= photo.size * 2
            if training and random.rand() < 0.5:
                picture = picture[:, ::-1]
                boxes[:, [0, 2]] = 1 - boxes[:, [2, 0]]
            real = np.all(boxes[:, :2] < boxes[:, 2:], axis=1)
            if real.any():
                picture = (picture.transpose(2, 0, 1) - 127.5) / 127.5
                yield picture, boxes[real], labels[real], difficult[real]

    return reader


def build_training(classes, steps, args):
    """The reader to start, and the loss."""
    py_reader = fluid.layers.py_reader(
        capacity=2,
        shapes=[[-1, 3, args.size, args.size], [-1, 4], [-1, 1], [-1, 1]],
        lod_levels=[0, 1, 1, 1],
        dtypes=["float32", "float32", "int32", "int32"],
    )
    image, boxes, labels, _ = fluid.layers.read_file(py_reader)
    offsets, logits, priors, variances = ssd(image, classes, args)
    losses = fluid.layers.ssd_loss(offsets, logits, boxes, labels, priors, variances)
    loss = fluid.layers.reduce_sum(losses)

    boundaries = [steps * sixths // 6 for sixths in (2, 3, 4, 5)]
    rates = [args.learning_rate * factor for factor in (1, 0.5, 0.25, 0.1, 0.01)]
    fluid.optimizer.RMSProp(
        learning_rate=fluid.layers.piecewise_decay(boundaries, rates),
        regularization=fluid.regularizer.L2Decay(5e-5),
    ).minimize(loss)
    return py_reader, loss


def build_scoring(classes, args):
    """The variables to feed, the detections, and their mean average precision."""
    image = fluid.layers.data("image", [3, args.size, args.size])
    boxes = fluid.layers.data("boxes", [4], lod_level=1)
    labels = fluid.layers.data("labels", [1], dtype="int32", lod_level=1)
    difficult = fluid.layers.data("difficult", [1], dtype="int32", lod_level=1)
    detections = fluid.layers.detection_output(*ssd(image, classes, args), nms_threshold=0.45)
    metric = fluid.metrics.DetectionMAP(
        detections,
        labels,
        boxes,
        difficult,
        class_num=classes,
        evaluate_difficult=False,
        ap_version="11point",
    )
    return [image, boxes, labels, difficult], detections, metric


def main(args):
    if args.data_dir:
        names = (args.data_dir / "label_list").read_text().splitlines()
        train_reader = photos(args.data_dir / "train.txt", names, args.size, training=True)
        test_reader = photos(args.data_dir / "val.txt", names, args.size, training=False)
        samples = len((args.data_dir / "train.txt").read_text().splitlines())
    else:
        names = ["background", "red", "green", "blue"]
        train_reader = rectangles(args.samples, args.size, seed=1)
        test_reader = rectangles(args.samples // 4, args.size, seed=2)
        samples = args.samples

    # Each guard starts the names afresh, which is what makes the two programs share weights.
    startup, train_program, test_program = fluid.Program(), fluid.Program(), fluid.Program()
    startup.random_seed = 1
    with fluid.program_guard(train_program, startup), fluid.unique_name.guard():
        steps = args.epochs * (samples // args.batch_size)
        py_reader, loss = build_training(len(names), steps, args)
    with fluid.program_guard(test_program, startup), fluid.unique_name.guard():
        inputs, detections, metric = build_scoring(len(names), args)
    test_program = test_program.clone(for_test=True)

    places = fluid.cuda_places() if args.use_gpu else fluid.cpu_places()
    exe = fluid.Executor(places[0])
    exe.run(startup)
    if args.weights:
        saved = {path.name for path in args.weights.iterdir()}
        fluid.io.load_vars(
            exe, str(args.weights), train_program, predicate=lambda var: var.name in saved
        )

    program = fluid.CompiledProgram(train_program).with_data_parallel(loss.name)
    # A py_reader gives each place a whole batch of its own.
    share = args.batch_size // len(places)
    py_reader.decorate_paddle_reader(paddle.batch(train_reader, share, drop_last=True))
    feeder = fluid.DataFeeder(inputs, places[0])
    _, map_so_far = metric.get_map_var()

    step = 0
    for epoch in range(args.epochs):
        py_reader.start()
        try:
            while True:
                [losses] = exe.run(program, fetch_list=[loss])
                if step % args.log_period == 0:
                    print(f"step {step} loss {np.mean(losses):.7g}")
                step += 1
        except fluid.core.EOFException:
            py_reader.reset()

        metric.reset(exe)
        for batch in paddle.batch(test_reader, args.batch_size)():
            [score] = exe.run(test_program, feed=feeder.feed(batch), fetch_list=[map_so_far])
        print(f"epoch {epoch} test mAP {score[0]:.4f}")

    fluid.io.save_inference_model(args.save_dir, ["image"], [detections], exe, test_program)


if __name__ == "__main__":
    main(parse_arguments())
