"""Layers, losses and containers, as in `torch.nn`."""

import typing as _typing

from .._modules.containers import DataParallel as DataParallel
from .._modules.settings import factory_kwargs as factory_kwargs
from .._stand_in.layer_names import _rebuild_layer as _rebuild_layer
from .._stand_in.on_demand import offer_modules as _offer_modules
from . import attention as attention
from . import common_types as common_types
from . import functional as functional
from . import grad as grad
from . import init as init
from . import modules as modules
from . import parameter as parameter
from . import utils as utils
from .modules.activation import *
from .modules.adaptive import *
from .modules.batchnorm import *
from .modules.channelshuffle import *
from .modules.container import *
from .modules.conv import *
from .modules.distance import *
from .modules.dropout import *
from .modules.flatten import *
from .modules.fold import *
from .modules.instancenorm import *
from .modules.linear import *
from .modules.linear_cross_entropy_options import *
from .modules.loss import *
from .modules.module import Module as Module
from .modules.normalization import *
from .modules.padding import *
from .modules.pixelshuffle import *
from .modules.pooling import *
from .modules.rnn import *
from .modules.sparse import *
from .modules.transformer import *
from .modules.upsampling import *
from .parameter import Buffer as Buffer
from .parameter import Parameter as Parameter
from .parameter import UninitializedBuffer as UninitializedBuffer
from .parameter import UninitializedParameter as UninitializedParameter

if _typing.TYPE_CHECKING:
    from . import parallel as parallel

_offer_modules(__name__, "parallel")
