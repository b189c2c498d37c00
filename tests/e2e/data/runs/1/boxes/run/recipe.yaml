# Model
model: null               # a built-in network, like mlp, cnn, resnet50, resnet18-ssd or unet
hidden: []                # the widths of the model's hidden dense layers
priors: []                # a detector's, by feature map, in shares of the shorter side
layers:                   # a network of your own, in place of model
  - plain: {filters: 2, blocks: 1, stride: 4, name: layer1}
  - ssd: {priors: [{min: [0.6], max: [], ratios: []}], extras: [], pyramid: 0, size: 3, name: head1}
weights: null             # what to start from: pretrained, hf:ORG/NAME, a file or a run
freeze: []                # layers that do not learn; body means all but the head

# Data
data: ../data  # photos with classes, boxes or masks; a table; or IDX images
val: "0.25"               # a path, a share or none (default: the data's own, else 0.1)
root: null                # where the paths in a list start (default: its folder)
skip_bad: false           # go on without the photos that cannot be read
label: null               # the column to learn, by name or from 1 (default: the last)
task: auto                # auto, classify, regress, detect or segment
drop: []                  # columns to leave out
categorical: []           # columns whose numbers are categories
classes: null             # a file with one class name a line
ignore: null              # the value or class that masks leave out, or none (default: 255)
header: auto              # whether a table names its columns: auto, yes or no
decimal: auto             # a table's decimal mark: auto, point or comma
balance: false            # weigh classes by their rarity

# Photos
size: 16                  # what photos are resized to: N or WIDTHxHEIGHT
crop_share: 0.875         # the middle share of the shorter side that is kept
filter: bilinear          # for resizing: bilinear, bicubic or lanczos
channel_order: rgb        # rgb or bgr
mean: [0.485, 0.456, 0.406]  # the network gets (byte / 255 - mean) / scale
scale: [0.229, 0.224, 0.225]  # both are in channel_order
augment: true             # vary the training photos at random, by the keys below
expand_chance: 0.3        # how often the photo is first laid on a larger backdrop
expand: 1.6               # its sides are up to so many times the photo's
crop_chance: 0.7          # how often a random crop is taken
crop_area: [0.45, 1]      # a crop's share of the photo's area
crop_aspect: [0.75, 1.33]  # its width over its height, relative to that of size
crop_overlap: [0.1, 0.9]  # detection: the IoU that a crop is asked to have with some box
flip: 0.5                 # the chance of swapping left and right
brightness: 0.2           # changes by up to this share
contrast: 0.2             # likewise
saturation: 0.2           # likewise
hue: 0.02                 # turns by up to this share of the colour wheel
brightness_chance: 0.5    # how often it changes
contrast_chance: 0.5      # likewise
saturation_chance: 0.5    # likewise
hue_chance: 0.5           # likewise

# Detection
score_threshold: 0.01     # the boxes that count for mAP score above this
nms_overlap: 0.45         # a box is dropped if its IoU with a better one is above this
nms_top_k: 400            # the most boxes of a class that are compared
nms_keep: 200             # the most boxes that a photo gets

# Training
epochs: 3                 # passes over the data
batch: 4                  # samples in one update
group: 16                 # the most samples that share memory and batch-norm statistics
precision: fp32           # fp32, or bf16 for activations in half the memory
val_every: 1              # the epochs between checks, which validate and save
patience: 0               # stop after so many epochs with no new best; 0 for never
stop_loss: 0              # stop once the training loss is this low; 0 for never
stop_metric: 0            # or once the validation metric is this good; 0 for never
stop_checks: 1            # at so many checks in a row
seed: 0                   # decides the first weights, shuffling, augmentation and dropout
engine: own               # own, or vendor: with oneDNN, and so not reproducible
label_smoothing: 0        # the share of each label that is spread over all classes

# Optimizer
optimizer: adamw          # sgd, momentum, nesterov, adam, adamw, adamax or rmsprop
lr: 0.002                 # the learning rate, before the schedule
lr_factors: {}            # scales lr by layer, like {body: 0.1, fc1.bias: 2}
momentum: 0.9             # for momentum, nesterov and rmsprop
beta1: 0.9                # adam, adamw, adamax: the memory of gradients
beta2: 0.999              # adam, adamw, adamax: the memory of their size
rho: 0.95                 # rmsprop: the memory of squared gradients
centered: false           # rmsprop: subtract the squared mean gradient
epsilon: 1.0e-08          # keeps the divisor of rmsprop and the adams above zero
weight_decay: 0.05        # joins the gradient; adamw shrinks the weights instead
clip_value: 0             # the largest element of a gradient; 0 for any
clip_norm: 0              # the largest norm of all gradients together; 0 for any

# Schedule (lengths are in epochs, and may be fractions)
schedule: cosine          # constant, piecewise, exponential or cosine
warmup: 0.2               # how long the rate takes to rise to lr
milestones: []            # piecewise: when the rate changes
milestone_factors: []     # piecewise: the share of lr after each, in place of decay
decay: 0.1                # the factor at a milestone, or over decay_every
decay_every: 10           # exponential: how long one decay takes
staircase: false          # hold the rate for decay_every, or for an epoch of cosine
extensions: [{step: 1, epochs: 2}]  # kept by --resume: the epochs planned before each step
