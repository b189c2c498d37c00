"""What torchvision, autograd and MMEval's VOC scorer make of a case of box_cases.py.

    .peers/bin/python tests/e2e/torch_boxes.py small tests/e2e/data/boxes_small.safetensors

records one again.
"""

import sys
from types import SimpleNamespace

import numpy as np
import torch
from mmeval import VOCMeanAP
from safetensors.numpy import save_file
from torchvision import ops
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.ssd import SSD

from box_cases import CASES, corners_as_in_fluid

CODER = BoxCoder(weights=(10, 10, 5, 5))
OVERLAPS = [percent / 100 for percent in range(50, 100, 5)]


def match(priors, boxes):
    """Fluid's rule. torchvision's lets one truth take a prior from another, which then has none."""
    matches = torch.full([len(priors)], -1)
    if len(boxes) == 0:
        return matches
    overlaps = ops.box_iou(priors, boxes)
    best, favourites = overlaps.max(1)
    matches[best >= 0.5] = favourites[best >= 0.5]
    free = overlaps.numpy()
    while free.max() >= 1e-6:
        prior, truth = np.unravel_index(free.argmax(), free.shape)
        matches[prior] = truth
        free[prior] = free[:, truth] = 0
    return matches


def ssd_loss(case, priors, truths, outputs, matches):
    # Short of background, torchvision mines matched priors. So it gets more, that costs nothing.
    spare = torch.zeros_like(outputs).repeat(1, 3, 1)
    spare[..., 4] = 1000
    outputs, priors = torch.cat([outputs, spare], 1), priors.repeat(4, 1)
    matches = [torch.cat([own, torch.full([3 * len(own)], -1)]) for own in matches]
    targets = [{"boxes": t[:, :4].double(), "labels": t[:, 4].long() + 1} for t in truths]
    heads = {"bbox_regression": outputs[..., :4], "cls_logits": outputs[..., 4:]}
    settings = SimpleNamespace(box_coder=CODER, neg_to_pos_ratio=3)
    anchors = [priors.double()] * len(truths)
    loss = sum(SSD.compute_loss(settings, targets, heads, anchors, matches).values())
    # torchvision learns nothing from a picture with no objects.
    divisor = max(1, sum((m >= 0).sum() for m in matches))
    for logits, own in zip(heads["cls_logits"], truths, strict=True):
        if len(own) == 0:
            hardest = (-logits.log_softmax(1)[:, 0]).topk(case.least_negatives).values
            loss = loss + hardest.sum() / divisor
    return loss


def detect(case, priors, outputs):
    """Rows of box, label and score."""
    boxes = ops.clip_boxes_to_image(CODER.decode_single(outputs[:, :4], priors), (1, 1))
    has_area = ops.box_area(boxes) > 0
    boxes, scores = boxes[has_area], outputs[has_area, 4:].double().softmax(1)[:, 1:].float()
    rows = []
    for label, own in enumerate(scores.T):
        best = own.topk(min(case.top_k, int((own > 0.01).sum()))).indices
        best = best[ops.nms(boxes[best], own[best], 0.45)]
        rows.append(torch.column_stack([boxes[best], torch.full([len(best)], label), own[best]]))
    rows = torch.cat(rows)
    return rows[rows[:, 5].argsort(descending=True, stable=True)[: case.keep]].numpy()


def voc_scores(classes, detections, truths, mode):
    """The mean average precision at each overlap."""
    found = [{"bboxes": d[:, :4], "labels": d[:, 4], "scores": d[:, 5]} for d in detections]
    marked = [
        {"bboxes": easy[:, :4], "labels": easy[:, 4]}
        | {"bboxes_ignore": hard[:, :4], "labels_ignore": hard[:, 4]}
        for easy, hard in ((t[t[:, 5] == 0], t[t[:, 5] == 1]) for t in truths)
    ]
    if not any(len(picture["labels"]) for picture in marked):
        return np.zeros(len(OVERLAPS))
    scores = VOCMeanAP(OVERLAPS, num_classes=classes, eval_mode=mode, nproc=1)(found, marked)
    return np.array([scores[f"AP{round(100 * overlap)}"] for overlap in OVERLAPS], float)


def results(case):
    priors = torch.from_numpy(corners_as_in_fluid(case.maps, case.width, case.height))
    truths, outputs = zip(*(map(torch.from_numpy, p) for p in case.pictures()), strict=True)
    matches = [match(priors, t[:, :4]) for t in truths]
    classes = [
        torch.cat([t[:, 4] + 1, torch.zeros(1)])[m] for t, m in zip(truths, matches, strict=True)
    ]
    leaf = torch.stack(outputs).double().requires_grad_()
    loss = ssd_loss(case, priors, truths, leaf, matches)
    loss.backward()
    detections = [detect(case, priors, own) for own in outputs]
    truths = [t.numpy() for t in truths]
    numbered = [np.c_[np.full(len(d), i), d] for i, d in enumerate(detections)]
    return {
        "classes": torch.cat(classes).numpy(),
        "loss": loss.detach().numpy(),
        "host_loss": loss.detach().numpy(),
        "gradient": leaf.grad.float().numpy(),
        "detections": np.concatenate(numbered).astype(np.float32),
        "integral": voc_scores(case.classes, detections, truths, "area"),
        "eleven_point": voc_scores(case.classes, detections, truths, "11points"),
    }


if __name__ == "__main__":
    save_file(results(CASES[sys.argv[1]]), sys.argv[2])
