"""What a config for the older trainer imports."""

from keel._old_trainer.attributes import (
    AvgPooling,
    ExtraAttr,
    LinearActivation,
    MaxPooling,
    ParamAttr,
    ReluActivation,
    SigmoidActivation,
    SoftmaxActivation,
    TanhActivation,
)
from keel._old_trainer.config import (
    Inputs,
    L2Regularization,
    MomentumOptimizer,
    Outputs,
    Settings,
    default_decay_rate,
    default_device,
    default_gradient_clipping_threshold,
    default_initial_mean,
    default_initial_std,
    default_momentum,
    define_py_data_sources2,
    get_config_arg,
    inputs,
    outputs,
    settings,
)
from keel._old_trainer.layers import (
    addto_layer,
    batch_norm_layer,
    classification_cost,
    concat_layer,
    cross_entropy,
    data_layer,
    dropout_layer,
    fc_layer,
    img_conv_layer,
    img_pool_layer,
)
from keel._old_trainer.networks import img_conv_group, simple_img_conv_pool
from keel.fluid._refusals import missing_from

CudnnAvgPooling = AvgPooling
CudnnMaxPooling = MaxPooling
ExtraLayerAttribute = ExtraAttr
IdentityActivation = LinearActivation
ParameterAttribute = ParamAttr

__all__ = [
    "AvgPooling",
    "CudnnAvgPooling",
    "CudnnMaxPooling",
    "ExtraAttr",
    "ExtraLayerAttribute",
    "IdentityActivation",
    "Inputs",
    "L2Regularization",
    "LinearActivation",
    "MaxPooling",
    "MomentumOptimizer",
    "Outputs",
    "ParamAttr",
    "ParameterAttribute",
    "ReluActivation",
    "Settings",
    "SigmoidActivation",
    "SoftmaxActivation",
    "TanhActivation",
    "addto_layer",
    "batch_norm_layer",
    "classification_cost",
    "concat_layer",
    "cross_entropy",
    "data_layer",
    "default_decay_rate",
    "default_device",
    "default_gradient_clipping_threshold",
    "default_initial_mean",
    "default_initial_std",
    "default_momentum",
    "define_py_data_sources2",
    "dropout_layer",
    "fc_layer",
    "get_config_arg",
    "img_conv_group",
    "img_conv_layer",
    "img_pool_layer",
    "inputs",
    "outputs",
    "settings",
    "simple_img_conv_pool",
]
__getattr__ = missing_from(__name__)
