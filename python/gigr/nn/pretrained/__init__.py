"""Pretrained `transformers` models as backbones."""

from gigr.nn.pretrained.backbone import PretrainedBackbone
from gigr.nn.pretrained.loading import build_backbone, extend_backbone, load_backbone

__all__ = ["PretrainedBackbone", "build_backbone", "extend_backbone", "load_backbone"]
