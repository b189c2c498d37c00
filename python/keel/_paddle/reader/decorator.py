"""Where Paddle defines what paddle.reader holds."""

from keel._paddle.reader import *  # noqa: F403
