"""paddle.fluid.average"""

from keel.fluid.metrics import Accuracy


class WeightedAverage(Accuracy):
    add = Accuracy.update
