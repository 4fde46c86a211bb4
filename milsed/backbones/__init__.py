"""Other people's pretrained networks, as one thing: windows of sound in, embeddings out."""

from milsed.backbones.backbone import Backbone, open_backbone
from milsed.backbones.cache import EmbeddingCache, Embeddings

__all__ = ["Backbone", "EmbeddingCache", "Embeddings", "open_backbone"]
