"""Feedline turns stored samples into training batches.

loader = (
    feedline.image_folder("train").shuffle().partition()
    .decode_image().random_resized_crop(224).normalize().batch(64)
    .loader("image", "label", to="torch")
)
for epoch in range(10):
    for images, labels in loader:
        ...
"""

from . import _native
from ._loader import Loader as Loader
from ._native import DataError as DataError
from ._native import Error as Error
from ._native import UsageError as UsageError
from ._picture import Picture as Picture
from ._pipeline import Pipeline as Pipeline
from ._report import Report as Report
from ._sources import arrays as arrays
from ._sources import arrow as arrow
from ._sources import load as load
from ._sources import parse as parse
from ._sources import source as source
from ._starts import *  # noqa: F403
from ._table import Export as Export
from ._table import Status as Status
from ._table import Table as Table
from ._values import Column as Column
from ._writer import Writer as Writer

__version__ = _native.VERSION
